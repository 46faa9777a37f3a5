#include "passes/cpu/lower_row.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <cmath>

#include "ir/value_ranges.h"
#include "passes/analysis/simplify.h"
#include "passes/cpu/bindings.h"
#include "passes/cpu/joint_steps.h"
#include "passes/cpu/kept_terms.h"
#include "passes/cpu/lane_tables.h"
#include "passes/cpu/parity.h"
#include "passes/cpu/register_blocks.h"
#include "passes/cpu/unguarded_rows.h"
#include "passes/lower/interior.h"
#include "passes/lower/recurrence.h"
#include "passes/lower/register_block.h"
#include "passes/lower/row_pointers.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

/// Each doubles the loops of a row.
constexpr int most_fixed_tests = 2;

/// The column past the last that a step computes in the tile.
Expr column_end(const KernelBuilder &builder, const StepAxis &column) {
  const Expr right = builder.tile_end(column.along);
  Expr end = to_exact_expr(zoomed_along(column, right) + column.hi);
  const Expr extent = builder.extent_along(column);
  if (builder.ends_with_domain(column)) return end;
  // The last tile may end between two points of a coarser stage.
  return make(Op::Select, {make(Op::Lt, {right, extent}), end, column.end});
}

class RowLowerer {
 public:
  RowLowerer(KernelBuilder &builder, const Step &step, Block &block,
             const std::vector<Var> &counters)
      : builder_(builder),
        step_(step),
        column_(*step.axis(Role::Column)),
        block_(block),
        pointers_(builder, step, invariants_, block),
        start_(to_exact_expr(zoomed_along(column_, builder.tile_start(Role::Column)) + column_.lo)),
        end_(column_end(builder, column_)),
        bottom_(step.share(Role::Row) > 1 ? builder.tile_end(Role::Row) : nullptr),
        columns_(step.loops_over(Role::Column)),
        place_(builder.program()) {
    for (const Var &counter : counters) invariants_.add(counter);
    const Nest &nest = builder.group().nest;
    for (size_t axis = 0; axis < nest.domain.size() + nest.reductions.size(); axis++) {
      const bool is_fixed =
          !nest.is_reduction(axis) && builder.group().output().axes[axis].role == Role::Fixed;
      if (axis == column_.along || is_fixed) continue;
      if (const Expr start = builder.tile_start(axis); start->op == Op::Variable)
        invariants_.add(start->vars[0]);
    }
    for (const StepAxis &axis : step.axes) {
      if (axis.role != Role::Column && axis.role != Role::Fixed &&
          (axis.role != Role::Row || !bottom_))
        invariants_.add(axis.var);
    }
    if (end_->op == Op::Select) end_ = declare(block, make_var("end", Type::I32), end_);
  }

  void run(Expr value) {
    Block hoisted;
    const Expr totals = invariants_.take_lets(value);
    flatten(program(), totals, hoisted, builder_.lower_reduction);
    builder_.roll(step_, hoisted, value);
    rewrite_expressions(hoisted, [&](const Expr &e) { return pointers_.locate(e, true); });
    // A line that is scanned in vectors gains nothing from a second copy with no borders.
    const Expr steps = builder_.group().is_update ? main_loop(value) : nullptr;
    Interior interior =
        steps && !steps->vars.empty() && steps->vars[0]->loop.mapping == Mapping::Lanes
            ? Interior{value}
            : find_interior(program(), value, column_, start_, end_, invariants_, may_fork(value));
    const bool has_border = interior.start != nullptr;
    forks_ = interior.forks;
    place_ = place_of(program(), step_, step_.axes, column_.var, interior);
    const Expr width = width_for(interior.value);
    if (step_.kept_term) return run_keeping(*step_.kept_term, std::move(hoisted), value);
    llvm::append_range(block_, hoisted);
    if (!has_border && (!width || has_whole_cells()))
      return llvm::append_range(block_, fast_loop(interior.value, pointers_, start_, end_));

    if (interior.rows_inside && !width) return run_by_row(interior, value);
    if (!has_border) interior = {value, start_, end_};
    declare_interior(interior, width);
    if (interior.depends_on_row) {
      If has_interior{make(Op::Lt, {first_, last_})};
      RowPointers inner_pointers(builder_, step_, invariants_, has_interior.then);
      llvm::append_range(has_interior.then,
                         fast_loop(interior.value, inner_pointers, first_, last_));
      block_.emplace_back(std::move(has_interior));
    } else {
      llvm::append_range(block_, fast_loop(interior.value, pointers_, first_, last_));
    }
    if (has_border || !takes_blocks(value) || !step_.has_lanes() || has_blocks_of_pixels(step_))
      return add_edges(value, has_border);
    block_.emplace_back(Remark{{}, "Too few columns are left for a whole block."});
    block_.emplace_back(lower_narrow_block(
        builder_, step_, value, [&](const Expr &e) { return pointers_.locate(e); }, last_, end_));
  }

  /// The lowerer's own step stands for them all.
  void run_jointly(std::span<const Step> steps) {
    joint_ = steps;
    Exprs values;
    for (const Step &step : steps) values.push_back(at_point_of(step_, step, step.value));
    run(tuple(std::move(values)));
  }

 private:
  [[nodiscard]] const Program &program() const { return builder_.program(); }

  void run_keeping(const KeptTerm &kept, Block totals, const Expr &value) {
    const Expr capacity = builder_.named_constant("kept_columns", most_kept_columns);
    const Var row = renamed(kept.term, kept.term->name + "_row");
    block_.emplace_back(
        Remark{{}, fmt::format("Keep {} for its second use, if the row fits.", kept.term->name)});
    block_.emplace_back(
        Declare{{.var = row, .dimensions = {capacity}, .is_writable = true, .is_aligned = true}});
    const Expr fits = declare(block_, make_var("row_fits", Type::Bool),
                              make(Op::Le, {builder_.extent_along(column_), capacity}));
    store_terms(kept, row, fits, totals);
    llvm::append_range(block_, totals);
    const Expr reading = with_kept_term(kept, element(row, {value_of(column_.var)}), value);
    If choice{fits, fast_loop(reading, pointers_, start_, end_),
              fast_loop(value, pointers_, start_, end_)};
    block_.emplace_back(std::move(choice));
    builder_.kernel().description +=
        fmt::format(" It keeps a row of {} in {} bytes.", kept.term->name,
                    most_kept_columns * bytes_of(row->type));
  }

  void run_by_row(const Interior &interior, const Expr &value) {
    If choice{interior.rows_inside};
    RowPointers inner_pointers(builder_, step_, invariants_, choice.then);
    llvm::append_range(choice.then, fast_loop(interior.value, inner_pointers, start_, end_));
    RowPointers outer_pointers(builder_, step_, invariants_, choice.otherwise);
    const bool may_vectorize =
        step_.has_lanes() && !builder_.group().is_update && joint_.empty() && !step_.arrays.empty();
    const Expr unguarded =
        may_vectorize ? with_unguarded_rows(program(), step_, value, start_, end_, invariants_)
                      : nullptr;
    if (unguarded) flatten(program(), unguarded->args[0], choice.otherwise);
    Statement edge = unguarded
                         ? column_loop(unguarded->args[1], outer_pointers, start_, end_)
                         : counted_loop(column_.var, start_, end_, point(value, outer_pointers));
    if (scatters()) std::get<For>(edge).hint = For::Hint::InOrder;
    choice.otherwise.emplace_back(Remark{{}, "The border applies to all of these columns."});
    choice.otherwise.emplace_back(in_rows(std::move(edge)));
    block_.emplace_back(std::move(choice));
  }

  /// Whether the columns go in a loop that a C compiler may vectorise.
  [[nodiscard]] bool is_vectorized() const {
    return step_.has_lanes() || (builder_.target().is_plain_c() && !builder_.group().is_update);
  }

  [[nodiscard]] bool scatters() const {
    return contains(step_.value, [](const Expr &e) { return e->op == Op::Scatter; });
  }

  [[nodiscard]] bool takes_blocks(const Expr &value) const {
    return columns_.size() > 1 && !reductions_around_block(value).empty();
  }

  [[nodiscard]] bool may_fork(const Expr &value) const {
    const StepAxis *row = step_.axis(Role::Row);
    return step_.has_lanes() && columns_.size() == 1 && !step_.kept_term && !bottom_ &&
           (row == nullptr || !chooses_by_parity(value, row->var));
  }

  [[nodiscard]] bool suits_parity(const Expr &value) const {
    return is_vectorized() && !contains(value, [](const Expr &e) { return e->op == Op::Reduce; });
  }

  /// How many columns the fast loop takes at once; null for one.
  Expr width_for(const Expr &value) {
    if (takes_blocks(value)) return block_columns(builder_, step_);
    if (!contains(value, is_reduce)) cell_ = columns_[0].step;
    if (cell_ == 2) phase_ = phase_of_halves(value, column_.var).value_or(Linear());
    return cell_ > 1 ? integer(cell_) : nullptr;
  }

  [[nodiscard]] bool has_whole_cells() const {
    const auto is_whole = [&](Int128 count) { return count % cell_ == 0; };
    const Linear end = linearize(column_.end);
    return cell_ > 1 && phase_.is_constant() && column_.zoom == 0 &&
           builder_.group().strip_part(column_.along) == nullptr &&
           is_whole(builder_.group().tile_width()) && is_whole(column_.lo) &&
           is_whole(column_.hi) && is_whole(end.constant) &&
           std::ranges::all_of(end.terms, is_whole, &Linear::Term::factor);
  }

  [[nodiscard]] bool has_odd_cells() const {
    return !std::has_single_bit(static_cast<uint64_t>(cell_));
  }

  /// Rounds down.
  [[nodiscard]] Expr in_whole_cells(const Expr &column) const {
    if (!has_odd_cells()) return make(Op::BitAnd, {column, integer(-cell_)});
    return make_exact(Op::Mul, {make(Op::Div, {column, integer(cell_)}), integer(cell_)});
  }

  /// With its range, if that makes a division simpler.
  Expr declare_column(const std::string &name, const Expr &value) {
    return declare(
        block_,
        has_odd_cells() ? Ranges(program()).variable_for(name, value) : make_var(name, Type::I32),
        value);
  }

  void declare_interior(const Interior &interior, const Expr &width) {
    Expr start = interior.start;
    Expr end = interior.end;
    if (!phase_.is_constant()) {
      odd_ = Linear::of(declare(block_, make_var("odd_shift", Type::I32, Range::between(0, 1)),
                                make(Op::BitAnd, {to_wrapping_expr(phase_), integer(1)})));
      const auto rounded_down = [&](const Expr &column) {
        const Expr pairs =
            make(Op::BitAnd, {to_exact_expr(Linear::of(column) + odd_), integer(-2)});
        return to_exact_expr(Linear::of(pairs) - odd_);
      };
      start = rounded_down(plus(make(Op::Min, {start, end_}), 1));
      end = rounded_down(make(Op::Max, {end, start_}));
    } else if (cell_ > 1) {
      // A limit may have saturated, so the start is brought within the row before it is rounded up.
      start = in_whole_cells(plus(make(Op::Min, {start, end_}), cell_ - 1));
      end = in_whole_cells(has_odd_cells() ? make(Op::Max, {end, start_}) : end);
    }
    first_ = declare_column("inner_left", start);
    if (width && cell_ == 1) {
      Expr length = make_exact(Op::Sub, {make(Op::Max, {end, first_}), first_});
      if (has_blocks_of_pixels(step_)) {
        const Expr packed = pixels_are_packed(builder_, step_, interior.value);
        if (!is_integer_value(packed, 1)) length = make(Op::Select, {packed, length, integer(0)});
      }
      const Expr count = declare(block_, count_variable("inner_width"), length);
      const Expr covered = may_repeat_points(builder_, step_)
                               ? make(Op::Select, {make(Op::Lt, {count, width}), integer(0), count})
                               : make_exact(Op::Mul, {make(Op::Div, {count, width}), width});
      end = make_exact(Op::Add, {first_, covered});
    }
    last_ = declare_column("inner_right", end);
  }

  void add_edges(const Expr &value, bool has_border) {
    const auto skip = [&](const Expr &column) {
      return intrinsic("skip", Type::I32, {column, first_, last_});
    };
    For edges{column_.var, skip(start_), end_, skip(plus(value_of(column_.var), 1)),
              point(value, pointers_)};
    if (scatters()) edges.hint = For::Hint::InOrder;
    // The plan's lanes are those of the fast loop.
    for_each_loop(edges.body, [&](For &loop) {
      loop.may_stay_scalar = loop.hint == For::Hint::Vectorize && builder_.target().is_plain_c() &&
                             !builder_.group().is_on_host;
    });
    block_.emplace_back(Remark{{},
                               has_border ? "The columns on either side, where the border applies."
                                          : "The columns that are left over."});
    block_.emplace_back(in_rows(std::move(edges)));
  }

  [[nodiscard]] Statement in_rows(Statement loop) const {
    if (!bottom_) return loop;
    return counted_loop(step_.axis(Role::Row)->var, builder_.tile_start(Role::Row), bottom_,
                        {std::move(loop)});
  }

  Block joint_point(const Expr &values, RowPointers &pointers) {
    Block block;
    for (const auto &[i, value] : llvm::enumerate(values->args)) {
      const Step &step = joint_[i];
      const Rewriter locate = [&](const Expr &e) {
        return pointers.locate(at_point_of(step_, step, e));
      };
      llvm::append_range(block, builder_.compute_point(step, value, locate));
    }
    return block;
  }

  Block point(const Expr &value, RowPointers &pointers) {
    if (!joint_.empty()) return joint_point(value, pointers);
    const Rewriter locate = [&](const Expr &e) { return pointers.locate(e); };
    const StepAxis *channel = step_.axis(Role::Fixed);
    return channel != nullptr && invariants_.include(value_of(channel->var))
               ? builder_.compute_element(step_, value, locate)
               : builder_.compute_point(step_, value, locate);
  }

  Block fast_point(const Expr &value, RowPointers &pointers) {
    if (!step_.has_lanes()) return point(value, pointers);
    const auto plain = [&](const Expr &e) { return with_plain_arms(program(), e); };
    return point(joint_.empty() ? plain(value) : map_args(value, plain), pointers);
  }

  Block fast_loop(const Expr &value, RowPointers &pointers, const Expr &start, const Expr &end) {
    if (takes_blocks(value))
      return lower_blocks(
          builder_, step_, value, [&](const Expr &e) { return pointers.locate(e); }, start, end);
    const StepAxis *row = step_.axis(Role::Row);
    if (row != nullptr && !bottom_ && suits_parity(value) && chooses_by_parity(value, row->var)) {
      const auto loop_for = [&](int parity) {
        return column_loop(with_parity(program(), value, row->var, nullptr, parity), pointers,
                           start, end);
      };
      return {If{make(Op::Eq, {make(Op::Mod, {value_of(row->var), integer(2)}), integer(0)}),
                 {loop_for(0)},
                 {loop_for(1)}}};
    }
    if (bottom_ || !step_.has_lanes()) return {in_rows(column_loop(value, pointers, start, end))};
    return loops_by_fixed_tests(value, place_, pointers, start, end, most_fixed_tests);
  }

  /// GCC cannot mask narrow loads, or those of every other column, and NEON can mask none.
  Block loops_by_fixed_tests(Expr value, const Place &place, RowPointers &pointers,
                             const Expr &start, const Expr &end, int most_tests) {
    value = without_idle_guards(builder_, place, value);
    const Expr test =
        most_tests > 0 ? fixed_test_of_reads(value, column_.var, invariants_, cell_ == 2) : nullptr;
    if (!test) return loops_by_forks(value, place, pointers, start, end, most_tests);
    const bool has_guards = contains(value, [](const Expr &e) { return e->guards; });
    If choice{test};
    for (const bool holds : {true, false}) {
      Block &block = holds ? choice.then : choice.otherwise;
      // A row that the test guards has its pointer under the test.
      RowPointers own(builder_, step_, invariants_, block);
      Place known = place.guarded(nullptr, test, holds);
      if (holds && is_entry_value(test)) known.assume(test);
      const Block loops =
          loops_by_fixed_tests(with_outcome(program(), value, test, holds), known,
                               has_guards ? own : pointers, start, end, most_tests - 1);
      llvm::append_range(block, loops);
    }
    return {std::move(choice)};
  }

  /// A loop for each side of the first fork that is left.
  Block loops_by_forks(const Expr &value, const Place &place, RowPointers &pointers,
                       const Expr &start, const Expr &end, int most_tests) {
    const auto fork =
        std::ranges::find_if(forks_, [&](const Fork &each) { return uses(value, each.outcome); });
    if (fork == forks_.end()) return {column_loop(value, pointers, start, end)};
    Block block;
    const Expr split = declare(block, make_var("split", Type::I32),
                               make(Op::Min, {make(Op::Max, {fork->column, start}), end}));
    for (const bool is_left : {true, false}) {
      const bool holds = is_left == fork->holds_on_left;
      const Block loops =
          loops_by_fixed_tests(with_outcome(program(), value, value_of(fork->outcome), holds),
                               place.guarded(nullptr, fork->test, holds), pointers,
                               is_left ? start : split, is_left ? split : end, most_tests);
      llvm::append_range(block, loops);
    }
    return block;
  }

  Statement column_loop(const Expr &value, RowPointers &pointers, const Expr &start,
                        const Expr &end) {
    if (cell_ > 2) return cell_loop(value, pointers, start, end);
    For loop = cell_ == 2 ? pair_loop(value, pointers, start, end)
                          : counted_loop(column_.var, start, end, fast_point(value, pointers));
    loop.hint = hint();
    // A signal has a tail only at its very end.
    const auto may_repeat = [&](const Step &step) { return may_repeat_points(builder_, step); };
    loop.may_repeat =
        builder_.target().is_plain_c() && !builder_.group().is_on_host && step_.axes.size() > 1 &&
        (joint_.empty() ? may_repeat(step_) : std::ranges::all_of(joint_, may_repeat));
    return loop;
  }

  [[nodiscard]] For::Hint hint() const {
    if (scatters()) return For::Hint::InOrder;
    if (step_.has_lanes()) return For::Hint::Vectorize;
    return std::ranges::count(columns_, Mapping::LookUps, &NestLoop::mapping) != 0
               ? For::Hint::LooksUp
               : For::Hint::None;
  }

  For pair_loop(const Expr &value, RowPointers &pointers, const Expr &start, const Expr &end) {
    const Range &columns = column_.var->range;
    const Var pair =
        make_var("pair", Type::I32,
                 {std::floor(columns.lo / 2), std::floor((columns.hi + odd_.range().hi) / 2)});
    const Expr source_pair =
        phase_.is_constant()
            ? value_of(pair)
            : make_exact(Op::Add,
                         {value_of(pair), make(Op::Shr, {to_wrapping_expr(phase_), integer(1)})});
    std::array<Block, 2> points;
    // Clang keeps what both halves read for the next iteration, and then gives up on vectors.
    pointers.copy_small_arrays();

    for (const int parity : {0, 1}) {
      const Expr named = with_renamed_lets(value, parity == 0 ? "_even" : "_odd");
      Block one = fast_point(
          with_parity(program(), named, column_.var, source_pair, parity, phase_), pointers);
      const Expr column = to_exact_expr(Linear::of(value_of(pair)) * 2 + parity - odd_);
      rewrite_expressions(one, [&](const Expr &e) {
        return with_one_constant(simplify(program(), substitute(e, {column_.var}, {column})), pair);
      });
      points.at(static_cast<size_t>(parity)) = std::move(one);
    }
    const bool has_one_store =
        joint_.empty() && !builder_.group().is_update && step_.arrays.size() == 1;
    Block body = points[0];
    llvm::append_range(body, points[1]);
    if (has_one_store) body = with_stores_together(points[0], points[1]);

    const auto half = [&](const Expr &e) {
      return make(Op::Div,
                  {phase_.is_constant() ? e : to_exact_expr(Linear::of(e) + odd_), integer(2)});
    };
    return counted_loop(pair, half(start), half(end), std::move(body));
  }

  [[nodiscard]] int stored_bytes() const {
    return step_.arrays.empty() ? 1 : bytes_of(program()[step_.arrays[0]].type);
  }

  Statement cell_loop(const Expr &value, RowPointers &pointers, const Expr &start,
                      const Expr &end) {
    const Range &columns = column_.var->range;
    const auto width = static_cast<long double>(cell_);
    const Var cell = make_var(column_.var->name + "_cell", Type::I32,
                              {std::floor(columns.lo / width), std::floor(columns.hi / width)});
    const Var lane = make_counter("lane", 0, cell_ - 1);
    For lanes = counted_loop(lane, integer(0), integer(cell_), {});
    declare(lanes.body, column_.var,
            to_exact_expr(Linear::of(value_of(cell)) * cell_ + Linear::of(value_of(lane))));
    If tabled{make(Op::Lt, {start, end})};
    Expr own = in_cell(value, column_.var, cell_, cell, lane);
    if (columns_.back().mapping == Mapping::Lanes)
      own = without_lane_shifts(program(), own, lane, stored_bytes(), tabled.then);
    // An update may change what it reads.
    if (!builder_.group().is_update)
      own = with_lane_tables(program(), own, lane, invariants_, pointers, tabled.then);
    llvm::append_range(lanes.body, fast_point(own, pointers));
    const bool is_unrolled = columns_.back().mapping == Mapping::Unrolled;
    lanes.hint = is_unrolled ? For::Hint::Unroll : hint();
    const auto cell_of = [&](const Expr &e) { return make(Op::Div, {e, integer(cell_)}); };
    For cells = counted_loop(cell, cell_of(start), cell_of(end), {std::move(lanes)});
    if (is_unrolled) cells.hint = hint();
    if (tabled.then.empty()) return cells;
    tabled.then.emplace_back(std::move(cells));
    return tabled;
  }

  KernelBuilder &builder_;
  const Step &step_;
  const StepAxis &column_;
  Block &block_;
  Invariants invariants_;
  RowPointers pointers_;
  Expr start_;
  Expr end_;
  Expr bottom_;
  std::vector<NestLoop> columns_;
  /// What is known in the fast loop.
  Place place_;
  std::vector<Fork> forks_;
  std::span<const Step> joint_;
  /// The columns of the fast loop.
  Expr first_;
  Expr last_;
  /// How many neighbouring columns share a quotient, and so go together.
  int64_t cell_ = 1;
  /// What the host adds to a column before it is halved, and the lowest bit of that.
  Linear phase_;
  Linear odd_;
};

}  // namespace

void lower_row(KernelBuilder &builder, const Step &step, const Expr &value, Block &block,
               const std::vector<Var> &counters) {
  RowLowerer(builder, step, block, counters).run(value);
}

void lower_joint_row(KernelBuilder &builder, std::span<const Step> steps, Block &block) {
  Step all = steps[0];
  for (const Step &step : steps.subspan(1)) all.arrays.push_back(step.arrays[0]);
  RowLowerer(builder, all, block, {}).run_jointly(steps);
}

}  // namespace sluice::cpu
