#include "passes/hvx/totals.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "passes/analysis/work.h"
#include "passes/hvx/row_loop.h"
#include "passes/hvx/scans.h"

namespace sluice::hvx {
namespace {

/// The lanes are combined after this many terms, which bounds both line buffers and sums.
constexpr int64_t run_length = 4096;

/// The loop over the runs of a range. `write` gives it a body.
For in_runs(Workspace &workspace, const ReductionRange &range, Block &block,
            llvm::function_ref<void(Frame, Block &)> write) {
  const Expr start = flatten(workspace.program, range.start, block);
  const Expr end = flatten(workspace.program, range.end, block);
  const Var first =
      Ranges(workspace.program)
          .counter_for("first_" + range.var->name, range.start, range.end, run_length);
  const Expr length = workspace.builder.named_constant("terms_per_run", run_length);
  Node next = *next_value(first, end, run_length);
  next.args.back() = length;
  For runs{first, start, end, make(std::move(next))};
  const Expr left = make(Op::Sub, {cast(Type::U32, end), cast(Type::U32, value_of(first))});
  const Range counts = Range::between(1, run_length);
  const Expr count = declare(runs.body, make_var("count", Type::I32, counts),
                             cast(Type::I32, make(Op::Min, {left, cast(Type::U32, length)})));
  const Expr rounds =
      declare(runs.body, make_var("vectors", Type::I32, counts),
              intrinsic("ceil_div", Type::I32, {count, integer(workspace.points())}));
  write({range.var, value_of(first), count, rounds, run_length}, runs.body);
  return runs;
}

/// Appends what `write` gives in lanes of `unit` bytes. If it throws, it leaves no trace.
void attempt(Workspace &workspace, int unit, Block &block,
             llvm::function_ref<void(Block &)> write) {
  const size_t parameters = workspace.builder.kernel().parameters.size();
  const auto before =
      std::tuple(workspace.builder.line_bytes, workspace.vector_stages, workspace.scalar_work);
  workspace.unit = unit;
  workspace.gathers = 0;
  workspace.routed_vectors = 0;
  Block loops;
  try {
    write(loops);
    if (workspace.gathers > 0)
      throw Obstacle{"its reduction reads at places that are not side by side"};
  } catch (...) {
    workspace.builder.kernel().parameters.resize(parameters);
    std::tie(workspace.builder.line_bytes, workspace.vector_stages, workspace.scalar_work) = before;
    throw;
  }
  llvm::append_range(block, loops);
}

class Total {
 public:
  Total(Workspace &workspace, const Expr &reduction, ArrayId stage)
      : workspace_(workspace),
        reduction_(reduction),
        stage_(stage),
        name_(fmt::format("{}_{}", workspace.program[stage].name, name_of(reduction->reduction))),
        is_sum_(reduction->reduction == Reduction::Sum) {}

  Expr run(Block &block) {
    const ReductionRange range = ranges_of(reduction_)[0];
    const Type type = reduction_->type;

    if (const int64_t count = range.count().value_or(0);
        count > 0 && count <= run_length && range.start->op == Op::Constant) {
      const Expr rounds = integer(llvm::divideCeilSigned(count, workspace_.points()));
      const Expr part = combine_run({range.var, range.start, integer(count), rounds, count}, block);
      return declare(block, make_var(name_, type), cast(type, part));
    }
    const Var total = make_var(name_, type);
    block.emplace_back(Declare{{.var = total, .is_writable = true},
                               constant(type, identity_of(reduction_->reduction, type))});
    const Combiner::Part combiner{.reduction = reduction_->reduction,
                                  .is_long = is_long_sum(workspace_.program, reduction_)};
    For runs = in_runs(workspace_, range, block, [&](Frame frame, Block &body) {
      const Expr part = combine_run(std::move(frame), body);
      body.emplace_back(
          Assign{value_of(total), combiner.combined(value_of(total), cast(type, part))});
    });
    block.emplace_back(std::move(runs));
    return value_of(total);
  }

 private:
  Expr combine_run(Frame frame, Block &block) {
    RowLoop loop(workspace_, std::move(frame), block, block, stage_);
    const Expr term = loop.prepare({{reduction_->args.back()}})[0];
    const Var total = make_var(name_ + "_lanes", Type::Vector, {});
    total_ = value_of(total);
    const Block loops = loop.write([&](Selector &selector) {
      if (is_float(term->type)) return combine_floats(loop, selector, term);
      is_sum_ ? add(loop, selector, term) : keep_extreme(loop, selector, term);
    });
    block.emplace_back(Declare{{.var = total, .is_writable = true}, identity_});
    llvm::append_range(block, loops);
    const Var distance = make_var("distance", Type::I32, Range::between(1, hvx_vector_bytes));
    block.emplace_back(
        For{distance,
            integer(bytes_of(lanes_)),
            integer(hvx_vector_bytes),
            make_exact(Op::Mul, {value_of(distance), integer(2)}),
            {Assign{total_, combined(instruction("V_vror_VR", {total_, value_of(distance)}))}},
            For::Hint::Unroll});
    if (is_float(lanes_)) return intrinsic("sl_hvx_first_float", lanes_, {total_});
    return cast(lanes_, instruction("R_vextract_VR", {total_, integer(0)}));
  }

  [[nodiscard]] Expr combined(const Expr &vector) const {
    return is_float(lanes_) ? each_call(combiner_, {{total_}, {vector}})[0]
                            : instruction(combiner_, {total_, vector});
  }

  /// The lanes of `e`, with `filler` in those beyond the run.
  Lanes masked(const RowLoop &loop, Selector &selector, const Expr &e, int bytes,
               const Expr &filler) {
    LaneWriter &writer = selector.writer;
    Lanes terms;
    writer.accumulate(name_ + "_terms", terms, selector.select(e, bytes));
    If last{make(Op::Eq, {value_of(loop.part), symbol("SL_LAST_VECTOR")})};
    const Linear left =
        linearize(loop.frame.count) - Linear::of(value_of(loop.round)) * workspace_.points();
    const int64_t parts = std::ssize(terms);
    for (const auto &[part, vector] : llvm::enumerate(terms)) {
      Expr lanes = to_exact_expr(left + (parts - 1 - static_cast<int64_t>(part)));
      if (parts > 1) lanes = make(Op::Div, {lanes, integer(parts)});
      last.then.emplace_back(
          Assign{vector, intrinsic("sl_hvx_first_bytes", Type::Vector,
                                   {to_exact_expr(linearize(lanes) * bytes), vector, filler})});
    }
    writer.block().emplace_back(std::move(last));
    return terms;
  }

  /// The order of terms is free, so instructions that add neighbouring lanes widen for nothing.
  void add(const RowLoop &loop, Selector &selector, const Expr &term) {
    const Range range = selector.range_of(term);
    lanes_ = range.lo < 0 ? Type::I32 : Type::U32;
    if (bytes_of(reduction_->type) > 4 &&
        !Range{range.lo * run_length, range.hi * run_length}.fits(lanes_))
      throw Obstacle{"its sum needs 64-bit lanes"};
    combiner_ = "Vw_vadd_VwVw";
    identity_ = instruction("V_vzero", {});
    LaneWriter &writer = selector.writer;
    writer.note_lanes(lanes_);
    const auto is_byte = [&](const Expr &e) {
      return writer.unit() == 1 && selector.fits(e, Type::U8);
    };
    const auto accumulate = [&](std::string_view name, const Lanes &lanes, const Expr &other) {
      for (const Expr &vector : lanes)
        writer.assign(total_, instruction(name, other ? Exprs{total_, vector, other}
                                                      : Exprs{total_, vector}));
    };
    const Expr ones = intrinsic("sl_hvx_byte", Type::I32, {integer(1)});
    if (is_byte(term))
      return accumulate("Vuw_vrmpyacc_VuwVubRub", masked(loop, selector, term, 1, identity_), ones);
    if (term->op == Op::Mul && std::ranges::all_of(term->args, is_byte)) {
      const Expr factor = selector.select(term->args[1], 1)[0];
      return accumulate("Vuw_vrmpyacc_VuwVubVub",
                        masked(loop, selector, term->args[0], 1, identity_), factor);
    }
    if (writer.unit() <= 2 && range.fits(Type::I16))
      return accumulate("Vw_vdmpyacc_VwVhRb", masked(loop, selector, term, 2, identity_), ones);
    accumulate(combiner_, masked(loop, selector, term, 4, identity_), nullptr);
  }

  void combine_floats(const RowLoop &loop, Selector &selector, const Expr &term) {
    lanes_ = Type::F32;
    combiner_ = is_sum_ ? "addf" : fmt::format("{}f", name_of(reduction_->reduction));
    identity_ = intrinsic("sl_hvx_float", Type::Vector,
                          {constant(lanes_, identity_of(reduction_->reduction, lanes_))});
    for (const Expr &vector : masked(loop, selector, cast(lanes_, term), 4, identity_))
      selector.writer.assign(total_, combined(vector));
  }

  void keep_extreme(const RowLoop &loop, Selector &selector, const Expr &term) {
    const bool is_min =
        reduction_->reduction == Reduction::Min || reduction_->reduction == Reduction::All;
    const Rule *rule = selector.find_rule(is_min ? Form::Min : Form::Max, {term});
    if (rule == nullptr) throw Obstacle{"its terms do not fit signed 32-bit lanes"};
    lanes_ = rule->result;
    combiner_ = rule->instruction;
    identity_ = selector.writer.splat(
        integer(is_min ? highest_integer(lanes_) : lowest_integer(lanes_), Type::I64),
        bytes_of(lanes_))[0];
    for (const Expr &vector : masked(loop, selector, term, bytes_of(lanes_), identity_))
      selector.writer.assign(total_, combined(vector));
  }

  Workspace &workspace_;
  const Expr &reduction_;
  ArrayId stage_;
  std::string name_;
  bool is_sum_;
  /// One vector of running totals.
  Expr total_;
  Type lanes_ = Type::I32;
  Expr identity_;
  std::string combiner_;
};

}  // namespace

Expr vector_total(Workspace &workspace, const Expr &reduction, ArrayId stage, Block &block) {
  check_vectors_of(workspace.program, reduction->args.back()->type);
  if (must_keep_order(workspace.program, reduction))
    throw Obstacle{"--strict-fp fixes the order of its terms"};
  if (reduction->reduction == Reduction::Prod || finds_position(reduction->reduction))
    throw Obstacle{fmt::format("there is no vector code along {}", name_of(reduction->reduction))};
  if (ranges_of(reduction)[0].step != 1) throw Obstacle{"its reduction has a step"};
  Expr value;
  const auto write = [&](Block &loops) { value = Total(workspace, reduction, stage).run(loops); };
  try {
    attempt(workspace, workspace.narrowest_load(reduction->args.back(), reduction->vars[0]), block,
            write);
  } catch (const NeedsByteLanes &) {
    attempt(workspace, 1, block, write);
  }
  return value;
}

void vector_scan(Workspace &workspace, const Expr &steps, Block &block) {
  // Wide totals then take several vectors a round, which share one scan across lanes.
  attempt(workspace, 1, block, [&](Block &loops) {
    For runs = in_runs(workspace, ranges_of(steps)[0], loops, [&](Frame frame, Block &body) {
      scan_run(workspace, steps, std::move(frame), body);
    });
    loops.emplace_back(std::move(runs));
  });
}

}  // namespace sluice::hvx
