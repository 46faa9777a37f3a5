#include "passes/gpu/visit.h"

#include <llvm/Support/MathExtras.h>

#include "ir/value_ranges.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// With a tile that the host has fitted, a thread keeps to one column, and so divides only once.
Statement for_each_fitted_row(Visit &visit, llvm::function_ref<void(Block &)> work) {
  ThreadPoint &point = visit.point;
  KernelBuilder &builder = point.builder;
  const int64_t run = point.step.run();
  const Expr width = builder.tile_extent(Role::Column);
  If scope;
  const Expr across =
      run == 1
          ? width
          : declare(scope.then, make_var("row_runs", Type::I32, Range::between(1, warp_threads)),
                    make(Op::Div, {width, integer(run)}));
  const Expr first =
      declare(scope.then, count_variable("first_row"), make(Op::Div, {thread_index(), across}));
  const Var row = count_variable(builder.own_name("row", "row_in_tile"));
  point.places[point.step.axis(Role::Column)->along] =
      declare(scope.then, count_variable(builder.own_name("column", "column_in_tile")),
              scaled_by(remainder_after(thread_index(), first, across), run));
  point.places[point.step.axis(Role::Row)->along] = value_of(row);
  Block body;
  work(body);
  scope.then.emplace_back(counted_loop(row, first, builder.tile_extent(Role::Row), std::move(body),
                                       make(Op::Div, {builder.threads(), across})));
  return scope;
}

}  // namespace

Expr scaled_by(const Expr &e, int64_t factor) {
  return factor == 1 ? e : fold(make_exact(Op::Mul, {e, integer(factor)}));
}

std::vector<NestLoop> block_loops(const Step &step) {
  std::vector<NestLoop> loops = step.loops;
  std::erase_if(loops, [&](const NestLoop &loop) {
    return loop.mapping != Mapping::Unrolled || !step.axes[loop.axis].is_tiled();
  });
  return loops;
}

Statement for_each_share(Visit &visit, bool has_own_points,
                         llvm::function_ref<void(Block &)> work) {
  KernelBuilder &builder = visit.point.builder;
  const Step &step = visit.point.step;
  const StepAxis *column = step.axis(Role::Column);
  if (column != nullptr && builder.fitted_extents.contains(column->along))
    return for_each_fitted_row(visit, work);
  const Shares shares(visit, false);
  const Expr count = shares.count();
  const auto runs = static_cast<int64_t>(range_of_entry(count).hi);
  const int64_t turns = llvm::divideCeilSigned(runs, builder.least_threads());
  const Var turn = turn_counter(builder, count);
  const Var number = count_variable(!block_loops(step).empty()                         ? "share"
                                    : step.run() > 1                                   ? "run"
                                    : visit.point.shared_axes() == std::vector{column} ? "column"
                                                                                       : "point");
  if (has_own_points) visit.point.slot = turns == 1 ? integer(0) : value_of(turn);
  Block body;
  shares.declare_places(turns == 1 ? thread_index() : value_of(number), body);
  work(body);
  const bool is_even = builder.shares_evenly(runs);
  if (turns == 1)
    return If{is_even ? nullptr : make(Op::Lt, {thread_index(), count}), std::move(body)};
  // Unrolled, an operand's turns all have their loads in flight at once.
  const bool is_window = column != nullptr && step.axis(Role::Row) != nullptr;
  if (!has_own_points && (!step.is_operand || is_window))
    return counted_loop(number, thread_index(), count, std::move(body), builder.threads());
  return in_turns(builder, turn, number, count, std::move(body));
}

}  // namespace sluice
