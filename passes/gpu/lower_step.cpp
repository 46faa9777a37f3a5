#include "passes/gpu/lower_step.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "ir/value_ranges.h"
#include "passes/gpu/lower_run.h"
#include "passes/lower/flatten.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

Expr times(const Expr &e, int64_t factor) {
  return factor == 1 ? e : fold(make_exact(Op::Mul, {e, integer(factor)}));
}

/// What a thread does at one row and column of a step.
class Visit {
 public:
  Visit(KernelBuilder &builder, const Step &step, Expr value)
      : point(builder, step), step_(step), value_(std::move(value)) {}

  /// The index of the point, or of the run's first.
  [[nodiscard]] const Var &column_variable() const { return first_; }

  void declare_index(Role role, Block &block) const {
    const StepAxis &axis = *step_.axis(role);
    const Linear begin = point.tile_begin(step_, axis);
    declare(
        block, role == Role::Column ? first_ : axis.var,
        to_exact_expr(begin - begin.constant + linearize(point.places.at(role)) + begin.constant));
  }

  /// Conditions for the thread's point to be needed along `axis`.
  [[nodiscard]] std::vector<Linear> needed(const StepAxis &axis) const {
    const Linear index = Linear::of(value_of(axis.role == Role::Column ? first_ : axis.var));
    return point.needed(axis, index, index);
  }

  /// `is_needed` may be null.
  void compute(const Expr &is_needed, Block &block) {
    const Group &group = point.builder.group();
    const bool is_staged = group.is_staged(step_);
    if (step_.run > 1) {
      run_ = lower_run(point, value_, first_);
      return add_if(block, is_staged ? nullptr : is_needed, std::move(run_.body));
    }
    const auto at_point = [&](const Expr &value) {
      return point.builder.compute_point(step_, value,
                                         [&](const Expr &e) { return point.locate(e); });
    };
    const bool is_read_in_runs =
        is_staged && !step_.initial &&
        std::ranges::any_of(uses_of(group, step_.arrays[0]),
                            [](const Use &use) { return use.step->run > 1; });
    add_if(
        block, is_needed, at_point(value_),
        is_read_in_runs ? at_point(filler_for(point.builder.program()[step_.arrays[0]])) : Block());
  }

  /// Declares whether what the runs ask of their rows and columns holds for the whole tile.
  void declare_interior(Block &block) const {
    if (!run_.is_interior) return;
    std::vector<Linear> conditions = run_.inside;
    for (Linear &condition : conditions) {
      for (const StepAxis &axis : step_.axes) {
        if (!axis.is_tiled()) continue;
        const bool is_column = axis.role == Role::Column;
        const Expr index = value_of(is_column ? first_ : axis.var);
        const Int128 slope = condition.factor_of(index);
        const Linear last = linearize(points_along(axis)) - (is_column ? step_.run : 1);
        condition = condition + (point.tile_begin(step_, axis) + (slope < 0 ? last : Linear()) -
                                 Linear::of(index)) *
                                    slope;
        if (uses(to_expr(condition), index->vars[0]))
          return void(declare(block, run_.is_interior, integer(0, Type::Bool)));
      }
    }
    declare(block, run_.is_interior, all_nonnegative(conditions));
  }

  [[nodiscard]] Expr points_along(const StepAxis &axis) const {
    return point.builder.staged_extent(step_, axis);
  }

  ThreadPoint point;

 private:
  const Step &step_;
  Expr value_;
  const StepAxis &column_ = *step_.axis(Role::Column);
  Var first_ =
      step_.run == 1
          ? column_.var
          : make_var(point.builder.own_name("first", "first_column"), Type::I32,
                     {static_cast<long double>(step_.origin),
                      std::min<long double>(column_.var->range.hi + step_.width, INT32_MAX)});
  LoweredRun run_;
};

/// Declares the row and the first column of the `number`th run of `run` columns in the tile.
void declare_places(Visit &visit, const Expr &number, int64_t run, Block &block) {
  ThreadPoint &point = visit.point;
  const auto place = [&](const std::string &word, const Expr &value) {
    return declare(block, count_variable(point.builder.own_name(word, word + "_in_tile")), value);
  };
  if (is_transposed(point.step)) {
    // Neighbouring threads go down the tile, and so along a row of memory.
    const Expr height = visit.points_along(*point.step.axis(Role::Row));
    const Expr column = place("column", make(Op::Div, {number, height}));
    point.places = {{Role::Column, column},
                    {Role::Row, place("row", remainder_after(number, column, height))}};
    return;
  }
  Expr along = number;

  if (point.step.axis(Role::Row) != nullptr) {
    const Expr width = visit.points_along(*point.step.axis(Role::Column));
    const Expr runs = run == 1 ? width : make(Op::Div, {width, integer(run)});
    point.places[Role::Row] = place("row", make(Op::Div, {number, runs}));
    along = remainder_after(number, point.places[Role::Row], runs);
  }
  point.places[Role::Column] = along == number && run == 1 && number->op == Op::Variable
                                   ? number
                                   : place("column", times(along, run));
}

/// How many runs of `run` columns the step has in a tile.
std::pair<Expr, int64_t> runs_in_tile(const Visit &visit, int64_t run) {
  const Step &step = visit.point.step;
  Expr count = visit.points_along(*step.axis(Role::Column));
  int64_t number = step.width / run;
  if (const StepAxis *row = step.axis(Role::Row)) {
    count = make_exact(Op::Mul, {visit.points_along(*row), count});
    number *= row->zoomed(visit.point.builder.group().tile_height) + row->halo();
  }
  return {run == 1 ? count : make(Op::Div, {count, integer(run)}), number};
}

}  // namespace

For loop_along_row(const Var &var, const Expr &offset, const Expr &piece, const Expr &end,
                   const Lanes &lanes, Block body) {
  if (!lanes.segments) return counted_loop(var, offset, end, std::move(body), piece);
  const Expr start = make_exact(Op::Mul, {lanes.segment, piece});
  return {var, is_integer_value(offset, 0) ? start : make_exact(Op::Add, {start, offset}), end,
          intrinsic("next_step", Type::I32,
                    {value_of(var), end, make_exact(Op::Mul, {lanes.segments, piece})}),
          std::move(body)};
}

void StepWriter::synchronize(Block &block) {
  if (!std::exchange(unsynchronized_, {}).empty()) block.emplace_back(Barrier{});
}

Expr StepWriter::begin(const Step &step, Block &block) {
  if (builder_.is_pooled(step) || contains(step.value, [&](const Expr &e) {
        return e->op == Op::Read && unsynchronized_.contains(e->array);
      }))
    synchronize(block);
  block.emplace_back(builder_.introduce(step));
  if (builder_.group().is_staged(step) && !step.initial) unsynchronized_.insert(step.arrays[0]);
  Invariants invariants;
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Outer || axis.role == Role::Round) invariants.add(axis.var);
  }
  Expr value = step.value;
  Block hoisted;
  flatten(builder_.program(), invariants.take_lets(value), hoisted);
  rewrite_expressions(hoisted,
                      [&](const Expr &e) { return ThreadPoint(builder_, step).locate(e); });
  llvm::append_range(block, hoisted);
  return value;
}

Block StepWriter::at_one_point(const Step &step) {
  return builder_.compute_point(
      step, step.value, [&](const Expr &e) { return ThreadPoint(builder_, step).locate(e); });
}

void StepWriter::over_tile(const Step &step, Block &block) {
  const Expr value = begin(step, block);
  if (step.axis(Role::Column) == nullptr) {
    Block body = builder_.compute_element(
        step, value, [&](const Expr &e) { return ThreadPoint(builder_, step).locate(e); });
    if (step.axes.empty()) return llvm::append_range(block, body);
    block.emplace_back(shared_out(builder_, step.axes, std::move(body)));
    return;
  }
  const Group &group = builder_.group();
  Visit visit(builder_, step, value);
  const auto [count, runs] = runs_in_tile(visit, step.run);
  const int64_t turns = llvm::divideCeilSigned(runs, builder_.least_threads());
  // Running totals are in registers, so the thread's turns must be numbered.
  const bool has_totals = step.initial || (!group.rounds.empty() && &step == &group.output());
  const Var turn = make_counter("turn", 0, turns - 1);
  const Var number = count_variable(step.run > 1                      ? "run"
                                    : step.axis(Role::Row) != nullptr ? "point"
                                                                      : "column");
  if (has_totals) visit.point.slot = turns == 1 ? integer(0) : value_of(turn);

  Block body;
  declare_places(visit, turns == 1 ? thread_index() : value_of(number), step.run, body);
  std::vector<Linear> needed;
  for (const Role role : {Role::Row, Role::Column}) {
    if (step.axis(role) == nullptr) continue;
    visit.declare_index(role, body);
    llvm::append_range(needed, visit.needed(*step.axis(role)));
  }
  visit.compute(all_nonnegative(needed), body);
  visit.declare_interior(block);
  const bool is_even = builder_.shares_evenly(runs);
  if (turns == 1) {
    block.emplace_back(
        If{is_even ? nullptr : make(Op::Lt, {thread_index(), count}), std::move(body)});
  } else if (has_totals) {
    Block each;
    declare(each, number,
            make_exact(Op::Add, {make_exact(Op::Mul, {value_of(turn), builder_.threads()}),
                                 thread_index()}));
    add_if(each, is_even ? nullptr : make(Op::Lt, {value_of(number), count}), std::move(body));
    block.emplace_back(unrolled_loop(turn, builder_.turns_for(runs), std::move(each)));
  } else {
    block.emplace_back(
        counted_loop(number, thread_index(), count, std::move(body), builder_.threads()));
  }
  if (step.mending) mend(step, *step.mending, block);
}

void StepWriter::mend(const Step &step, const Mending &mending, Block &block) {
  const ArrayId id = step.arrays[0];
  const Array &stage = builder_.program()[id];
  Visit visit(builder_, step, nullptr);
  const ThreadPoint &point = visit.point;
  const Var number = count_variable("point");
  Block body;
  declare_places(visit, value_of(number), 1, body);
  std::vector<Linear> tile_is_inside;
  std::vector<Linear> is_inside;
  std::vector<Linear> is_read;
  Exprs indices;
  for (const auto &[own, reach] : llvm::zip(step.axes, mending.axes)) {
    indices.push_back(value_of(reach.var));
    if (!own.is_tiled()) continue;
    const Linear begin = point.tile_begin(step, own);
    const Linear index = Linear::of(
        declare(body, reach.var, to_exact_expr(begin + linearize(point.places.at(own.role)))));
    llvm::append_range(is_read, point.needed(reach, index, index));
    if (own.var == reach.var) continue;
    llvm::append_range(is_inside, point.needed(own, index, index));
    llvm::append_range(tile_is_inside,
                       point.needed(own, begin, begin + linearize(visit.points_along(own)) - 1));
  }
  const auto place = [&](const StepAxis &axis, const Expr &) { return point.places.at(axis.role); };
  const Expr target =
      element(builder_.staging_of(id).var, builder_.staged_subscripts(id, indices, place));
  // No axis of this step is in its indices, so each is located by where it is in the array.
  const Step no_axes;
  const Expr source = ThreadPoint(builder_, no_axes).locate(mending.value);
  body.emplace_back(
      If{make(Op::And, {negation_of(all_nonnegative(is_inside)), all_nonnegative(is_read)}),
         point.over_channels(target, {Assign{target, cast(target->type, source)}})});
  synchronize(block);
  block.emplace_back(
      Remark{{}, fmt::format("A tile at an edge fills in the border of {}.", stage.name)});
  block.emplace_back(If{negation_of(all_nonnegative(tile_is_inside)),
                        {counted_loop(number, thread_index(), runs_in_tile(visit, 1).first,
                                      std::move(body), builder_.threads())}});
  unsynchronized_.insert(id);
}

void StepWriter::along_tile(const Step &step, const Lanes &lanes, Block &block) {
  Visit visit(builder_, step, begin(step, block));
  const Var column = count_variable("column");
  visit.point.places = {{Role::Row, lanes.row}, {Role::Column, value_of(column)}};
  Block body;
  visit.declare_index(Role::Column, body);
  const Expr has_column = all_nonnegative(visit.needed(*step.axis(Role::Column)));
  visit.compute(lanes.has_row ? make(Op::And, {lanes.has_row, has_column}) : has_column, body);
  const Expr start = times(lanes.lane, step.run);
  if (step.width == range_of_entry(lanes.count).lo * step.run) {
    body.insert(body.begin(), Declare{{column}, start});
    block.emplace_back(If{nullptr, std::move(body)});
    return;
  }
  block.emplace_back(counted_loop(column, start, builder_.tile_extent(Role::Column),
                                  std::move(body), times(lanes.count, step.run)));
}

void StepWriter::along_row(const Step &step, const Lanes &lanes, Block &block) {
  Visit visit(builder_, step, begin(step, block));
  Block body;
  visit.compute(nullptr, body);
  add_if(block, lanes.has_row,
         {loop_along_row(visit.column_variable(), times(lanes.lane, step.run),
                         times(lanes.count, step.run), builder_.group().domain.back(), lanes,
                         std::move(body))});
}

}  // namespace sluice
