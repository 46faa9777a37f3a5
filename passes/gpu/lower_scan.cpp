// A block takes a few lines, a piece of each at a time. A thread scans a run of neighbouring terms
// by itself, and then takes in what the threads and the pieces before it come to.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"
#include "passes/gpu/combine_totals.h"
#include "passes/gpu/parts.h"
#include "passes/gpu/scan.h"
#include "passes/lower/combining.h"
#include "passes/lower/flatten.h"
#include "passes/lower/recurrence.h"
#include "passes/lower/stores.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

Expr wide(const Expr &e) { return cast(Type::I64, e); }
Expr sum(const Expr &a, const Expr &b) {
  return is_integer_value(a, 0) ? b : make_exact(Op::Add, {a, b});
}
Expr times(const Expr &a, const Expr &b) {
  return is_integer_value(a, 1) ? b : make_exact(Op::Mul, {a, b});
}
Expr both(const Expr &a, const Expr &b) { return a && b ? make(Op::And, {a, b}) : a ? a : b; }

class ScanLowerer {
 public:
  ScanLowerer(KernelBuilder &builder, const Scan &scan)
      : program_(builder.program()),
        step_(builder.group().output()),
        domain_(builder.group().nest.domain),
        scan_(scan),
        range_(ranges_of(scan.loop)[0]),
        array_(program_[scan.store->array]),
        run_(range_.var->loop.split) {
    fit_to_sizes(builder);
  }

  std::vector<Kernel> run(KernelBuilder &builder) {
    if (!parts_) return {lower_main(builder)};
    KernelBuilder first = builder;
    follow_parts(builder);
    return {lower_totals(first), lower_main(builder)};
  }

 private:
  [[nodiscard]] Var variable(const std::string &suffix) const {
    return make_var(array_.name + suffix, array_.type, Range::of_type(array_.type),
                    scan_.store->array);
  }

  void fit_to_sizes(KernelBuilder &builder) {
    const Expr length = count_of({range_.var, integer(first_position()), range_.end});
    for (const Expr &extent : domain_)
      lines_ = lines_ ? make_exact(Op::Mul, {lines_, wide(extent)}) : wide(extent);
    if (domain_.size() == 1) lines_ = domain_[0];
    if (lines_) {
      const Expr runs = intrinsic("ceil_div", Type::I32, {length, integer(run_)});
      // No device has fewer threads in a block than it then has lines.
      const Expr threads = make(Op::Max, {intrinsic("sl_row_threads", Type::I32, {lines_, runs}),
                                          integer(gpu_block_threads / warp_threads)});
      block_lines_ = builder.host_value(
          "block_lines", warp_threads,
          scan_.runs_down
              ? intrinsic("sl_fit", Type::I32, {lines_, integer(1), integer(warp_threads)})
              : make(Op::Div, {integer(gpu_block_threads), threads}));
      tiles_ =
          wide(intrinsic("ceil_div", lines_->type, {lines_, cast(lines_->type, block_lines_)}));
    }
    if (range_of_entry(length).hi * range_of_entry(block_lines_).hi < gpu::least_points_to_split)
      return;
    segments_ = builder.host_value(
        "segments", gpu::most_segments,
        intrinsic("sl_segments", Type::I32,
                  {tiles_, lines_ ? times(wide(length), wide(block_lines_)) : wide(length)}));
    // Whole pieces, so that every run is as well aligned as the first.
    const Expr most_piece = integer(Int128{gpu_block_threads} * run_);
    const Expr share = intrinsic("ceil_div", Type::I32, {range_.end, segments_});
    const Expr piece = lines_ ? make(Op::Div, {most_piece, block_lines_}) : most_piece;
    segment_length_ =
        builder.host_value("segment_length", max_extent + extent_slack,
                           times(intrinsic("ceil_div", Type::I32, {share, piece}), piece));
    parts_.emplace(builder, total_, block_lines_);
    builder.kernel().scratch_bytes = if_split(segments_, builder.kernel().scratch_bytes);
  }

  /// Runs start at multiples of their length, so the first may start before the scan does.
  [[nodiscard]] Int128 first_position() const {
    return Int128{range_.start->value.integer / run_} * run_;
  }

  /// Declares the thread's line and lane, and the block's segment.
  void locate(KernelBuilder &builder, Block &body) {
    tile_ = segment_ = make({.op = Op::BlockIndex});
    lane_ = thread_index();
    lanes_ = builder.threads();
    builder.kernel().tiles = segments_ ? times(tiles_, wide(segments_)) : tiles_;
    if (lines_ && segments_) {
      tile_ = declare(body, count_variable("tile"), make(Op::Div, {segment_, segments_}));
      segment_ =
          declare(body, count_variable("segment"), remainder_after(segment_, tile_, segments_));
    }
    if (lines_) locate_line(builder, body);
    begin_ = integer(first_position());
    end_ = range_.end;
    if (!segments_) return;
    const Expr position = times(wide(segment_), wide(segment_length_));
    begin_ = declare(
        body, count_variable("begin"),
        cast(Type::I32, make(Op::Min, {position, wide(make(Op::Max, {end_, integer(0)}))})));
    end_ = declare(body, make_var("end", Type::I32, range_of_entry(end_)),
                   intrinsic("next_step", Type::I32, {begin_, end_, segment_length_}));
  }

  void locate_line(KernelBuilder &builder, Block &body) {
    lanes_ =
        declare(body, make_var("line_threads", Type::I32, Range::between(1, gpu_block_threads)),
                make(Op::Div, {builder.threads(), block_lines_}));
    const Expr inner = scan_.runs_down ? block_lines_ : lanes_;
    const Var own = count_variable("own_line");
    const Var lane = count_variable("lane");
    const Expr outer =
        declare(body, scan_.runs_down ? lane : own, make(Op::Div, {thread_index(), inner}));
    declare(body, scan_.runs_down ? own : lane, remainder_after(thread_index(), outer, inner));
    lane_ = value_of(lane);
    const Type type = lines_->type;
    line_ =
        declare(body, domain_.size() == 1 ? step_.axes[0].var : count_variable("line", type),
                sum(times(cast(type, tile_), cast(type, block_lines_)), cast(type, value_of(own))));
    has_line_ = declare(body, make_var("has_line", Type::Bool), make(Op::Lt, {line_, lines_}));
    Expr rest = line_;
    for (size_t axis = domain_.size(); domain_.size() > 1 && axis-- > 0;) {
      Expr index = rest;
      if (axis > 0) {
        rest = declare(
            body, count_variable(step_.axes[axis].var->name + "_group", type),
            make(Op::Div, {rest, wide(declare(body,
                                              make_var(step_.axes[axis].var->name + "_count",
                                                       Type::I32, Range::between(1, INT32_MAX)),
                                              domain_[axis]))}));
        index = remainder_after(index, rest, wide(domain_[axis]));
      }
      declare(body, step_.axes[axis].var, cast(Type::I32, index));
    }
  }

  [[nodiscard]] Expr slot_of(const Expr &segment) const {
    return lines_ ? sum(times(cast(Type::I32, line_), segments_), segment) : segment;
  }
  [[nodiscard]] Expr leads_line() const {
    return both(make(Op::Eq, {lane_, integer(0)}), has_line_);
  }
  [[nodiscard]] Expr starts_line() const {
    return both(segments_ ? make(Op::Eq, {segment_, integer(0)}) : nullptr, leads_line());
  }
  [[nodiscard]] Exchanger exchanger(KernelBuilder &builder) const {
    return {builder, total_, lanes_, scan_.runs_down ? block_lines_ : nullptr};
  }
  [[nodiscard]] Expr total() const { return value_of(total_.parts[0].total); }

  /// Sets the thread's total to the value before the line's first.
  [[nodiscard]] Block take_start() const {
    Block start;
    const Expr value = flatten(program_, scan_.previous->args[1], start)->args[0];
    start.emplace_back(Assign{total(), value});
    Block block;
    const Expr runs = fold(make(Op::Gt, {range_.end, range_.start}));
    add_if(block, is_integer_value(runs, 1) ? nullptr : runs, std::move(start));
    return block;
  }

  /// `work` for the `i_`th of the thread's terms, if there is one.
  [[nodiscard]] For at_each_term(Block work) const {
    const Expr position = value_of(range_.var);
    const Expr is_inside =
        both(is_integer_value(range_.start, 0) ? nullptr : make(Op::Ge, {position, range_.start}),
             make(Op::Lt, {position, end_}));
    return unrolled_loop(i_, {Declare{{range_.var}, sum(value_of(first_), value_of(i_))},
                              If{both(has_line_, is_inside), std::move(work)}});
  }

  /// Whether the thread's terms read `load` from neighbouring elements, which all exist.
  [[nodiscard]] bool is_side_by_side(const KernelBuilder &builder, const Expr &load) const {
    if (load->op != Op::Load || load->args.empty() || scan_.runs_down) return false;
    const Linear offset = linearize(load->args.back()) - Linear::of(value_of(range_.var));
    const auto is_of_line = [&](const Expr &index) {
      return is_entry_value(index) || std::ranges::any_of(step_.axes, [&](const StepAxis &axis) {
               return index->op == Op::Variable && index->vars[0] == axis.var;
             });
    };
    return offset.is_constant() && offset.constant + first_position() >= 0 &&
           builder.memory_of(load->array)->type == load->type &&
           std::all_of(load->args.begin(), load->args.end() - 1, is_of_line);
  }

  /// The term, with what it always reads along the line loaded as vectors by `block`.
  [[nodiscard]] Expr load_runs(const KernelBuilder &builder, Block &block) const {
    Exprs loads;
    const std::function<void(const Expr &)> find = [&](const Expr &e) {
      if (is_side_by_side(builder, e)) add_unique(loads, e);
      const bool is_conditional = is_choice(e->op);
      if (is_conditional) return find(e->args[0]);
      if (e->op != Op::Reduce) std::ranges::for_each(e->args, find);
    };
    find(scan_.term);
    if (loads.empty()) return scan_.term;
    Expr term = scan_.term;
    Block moves;
    for (const Expr &load : loads) {
      const Var values = make_var(program_[load->array].name + "_loaded", load->type,
                                  Range::of_type(load->type), load->array);
      block.emplace_back(
          Declare{{.var = values, .dimensions = {integer(run_)}, .is_writable = true}});
      moves.emplace_back(move_run(builder, load->array, load->args, values));
      term = rewrite(term, [&](const Expr &e) {
        return equal(e, load) ? element(values, {value_of(i_)}) : e;
      });
    }
    const Expr has_terms = first_position() == range_.start->value.integer
                               ? nullptr
                               : make(Op::Gt, {end_, range_.start});
    block.emplace_back(
        If{both(has_line_, both(has_terms, make(Op::Lt, {value_of(first_), end_}))), moves});
    return term;
  }

  [[nodiscard]] Move move_run(const KernelBuilder &builder, ArrayId id, const Exprs &indices,
                              const Var &values) const {
    const Expr place = builder.element_in_memory(
        id, substitute(tuple(indices), {range_.var}, {value_of(first_)})->args);
    return {.registers = address(values, {integer(0)}),
            .memory = address(place->vars[0], place->args),
            .length = run_,
            .piece = std::min(run_, gpu_vector_bytes / bytes_of(values->type)),
            .count = make_exact(Op::Sub, {end_, value_of(first_)})};
  }

  [[nodiscard]] For for_each_piece(Block body) const {
    const Var piece = count_variable("piece");
    body.insert(body.begin(), Declare{{first_}, sum(value_of(piece), times(lane_, integer(run_)))});
    return counted_loop(piece, begin_, end_, std::move(body), times(lanes_, integer(run_)));
  }

  Kernel finished(KernelBuilder &builder, Block body) const {
    expand_stores(builder, body);
    rewrite_expressions(body, [&](const Expr &e) { return ThreadPoint(builder, step_).locate(e); });
    llvm::append_range(builder.kernel().body, body);
    return builder.kernel();
  }

  /// With many terms, a sum of floats needs care.
  [[nodiscard]] Combiner running(const Var &var) const {
    const bool is_long = scan_.reduction == Reduction::Sum &&
                         is_long_sum(program_, array_.type, range_of_entry(range_.end).hi);
    return {{{.reduction = scan_.reduction, .total = var, .is_long = is_long}}};
  }

  Kernel lower_totals(KernelBuilder &builder) {
    Kernel &kernel = builder.kernel();
    kernel.description = fmt::format(
        "Finds the total of each segment for {}, if that has too few lines to fill the device.",
        kernel.name);
    kernel.name += "_totals";
    kernel.prefix = "totals_";
    Block body;
    locate(builder, body);
    kernel.tiles = if_split(segments_, kernel.tiles);
    declare_totals(total_, nullptr, body);
    body.emplace_back(If{starts_line(), take_start()});
    Block piece;
    Block take;
    const Expr term = flatten(program_, load_runs(builder, piece), take);
    add_terms(running(total_.parts[0].total), Exprs{term}, nullptr, take);
    piece.emplace_back(at_each_term(std::move(take)));
    body.emplace_back(for_each_piece(std::move(piece)));
    exchanger(builder).combine(body);
    if (parts_) body.emplace_back(If{leads_line(), parts_->store(slot_of(segment_))});
    return finished(builder, std::move(body));
  }

  /// Stores a whole run as one vector, where its elements are side by side.
  [[nodiscard]] Statement store_run(const KernelBuilder &builder, const Var &values) const {
    const Exprs target = target_of(scan_.store);
    const ArrayId id = scan_.store->array;
    For each = at_each_term(
        {Evaluate{with_array(store(Op::Store, target, element(values, {value_of(i_)})), id)}});
    if (linearize(target.back()).factor_of(value_of(range_.var)) != 1 ||
        builder.memory_of(id)->type != values->type)
      return each;
    Move whole = move_run(builder, id, target, values);
    whole.is_store = true;
    const Expr is_inside = both(make(Op::Ge, {value_of(first_), range_.start}),
                                make(Op::Lt, {value_of(first_), end_}));
    return If{both(has_line_, is_inside), {whole}, {std::move(each)}};
  }

  Block scan_piece(KernelBuilder &builder, Exchanger &threads, const Var &earlier) const {
    const Var values = variable("_run");
    const Expr own = element(values, {value_of(i_)});
    const Combiner::Part &part = total_.parts[0];
    Block piece;
    Block load;
    const Expr term = flatten(program_, load_runs(builder, piece), load);
    load.emplace_back(Assign{own, term});
    For loads = at_each_term(std::move(load));
    loads.body.insert(loads.body.begin(), Assign{own, part.identity()});
    piece.insert(
        piece.end(),
        {Declare{{.var = values, .dimensions = {integer(run_)}, .is_writable = true}},
         std::move(loads), Remark{{}, "Scan the thread's own run, and then the runs' totals."},
         Assign{total(), part.identity()},
         unrolled_loop(i_, {Assign{total(), part.combined(total(), own)}, Assign{own, total()}})});
    const Expr before = declare(piece, variable("_prefix"), threads.scan());
    piece.emplace_back(unrolled_loop(
        i_, {Assign{own, part.combined(value_of(earlier), part.combined(before, own))}}));
    piece.push_back(store_run(builder, values));
    add_terms(running(earlier), Exprs{total()}, nullptr, piece);
    return piece;
  }

  Kernel lower_main(KernelBuilder &builder) {
    builder.kernel().description =
        fmt::format("Threads share the scan of each line, {} terms each at a time.", run_);
    Block body;
    locate(builder, body);
    body.insert(body.end(), {builder.introduce(step_),
                             Remark{{}, "Find what comes before the block's first term."}});
    declare_totals(total_, nullptr, body);
    Block start;
    flatten(program_, without(step_.value, scan_.loop), start);
    llvm::append_range(start, take_start());
    body.emplace_back(If{starts_line(), std::move(start)});
    if (parts_)
      add_if(body, has_line_, {parts_->merge(lane_, segment_, lanes_, [&](const Expr &segment) {
               return slot_of(segment);
             })});
    Exchanger threads = exchanger(builder);
    threads.combine(body);
    const Var earlier = variable("_carry");
    body.insert(body.end(), {Declare{{.var = earlier, .is_writable = true}, total()}, Remark{},
                             for_each_piece(scan_piece(builder, threads, earlier))});
    return finished(builder, std::move(body));
  }

  const Program &program_;
  const Step &step_;
  const Exprs &domain_;
  const Scan &scan_;
  ReductionRange range_;
  const Array &array_;
  int64_t run_;
  Combiner total_{{{scan_.reduction, variable("_total")}}};
  Var i_ = make_counter("slot", 0, run_ - 1);
  Var first_ = count_variable("first");
  // The host's values. With a single line, there are no `lines_`.
  Expr lines_;
  Expr block_lines_ = integer(1);
  Expr tiles_ = integer(1, Type::I64);
  Expr segments_;
  Expr segment_length_;
  std::optional<Parts> parts_;
  // Of the kernel at hand.
  Expr tile_;
  Expr segment_;
  Expr line_;
  Expr has_line_;
  Expr lane_;
  Expr lanes_;
  Expr begin_;
  Expr end_;
};

}  // namespace

std::vector<Kernel> lower_scan(KernelBuilder &builder, const Scan &scan) {
  return ScanLowerer(builder, scan).run(builder);
}

}  // namespace sluice
