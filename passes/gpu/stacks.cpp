#include "passes/gpu/stacks.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <bit>

#include "passes/analysis/footprint.h"
#include "passes/analysis/work.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// Whether the threads share out just the rows and the runs of a step that computes.
bool suits_stack(const Group &group, const Step &step) {
  const StepAxis *row = step.axis(Role::Row);
  const StepAxis *plane = step.axis(Role::Plane);
  return row != nullptr && row != group.marched_axis(step) && step.run() > 1 && !step.is_copy() &&
         row < step.axis(Role::Column) && (plane == nullptr || plane == group.marched_axis(step));
}

/// The most rows whose unrolled code is short enough.
int64_t highest_stack(const Program &program, const Step &step) {
  double work = static_cast<double>(step.run()) * std::max(work_of(program, step.value), 1.0);
  for (const StepAxis &axis : step.axes)
    work *= axis.role == Role::Fixed ? static_cast<double>(axis.halo() + 1) : 1;
  return std::max<int64_t>(static_cast<int64_t>(gpu::most_stack_work / work), 1);
}

int64_t wanted_stack(const Program &program, const Group &group) {
  int64_t rows = gpu::stack_rows;
  for (const Step &step : group.steps) {
    if (suits_stack(group, step)) rows = std::min(rows, highest_stack(program, step));
  }
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(rows)));
}

/// Whether a point reads so many rows of one tile that high stacks matter more than many threads.
bool has_high_window(const Group &group) {
  return std::ranges::any_of(group.steps, [&](const Step &tile) {
    const StepAxis *column = tile.axis(Role::Column);
    if (column == nullptr || !group.is_staged(tile)) return false;
    std::map<const Step *, Exprs> rows;
    for (const Use &use : uses_of(group, tile.arrays[0])) {
      Exprs indices = use.read->args;
      indices.resize(tile.position_of(*column));
      add_unique(rows[use.step], tuple(indices));
    }
    return std::ranges::any_of(
        rows, [](const auto &entry) { return std::ssize(entry.second) >= gpu::least_high_window; });
  });
}

/// The lowest that covers the step's rows in as few turns as `highest` allows.
int64_t stack_for(const Group &group, const Step &step, int64_t highest) {
  const StepAxis &row = *step.axis(Role::Row);
  const int64_t rows = row.zoomed(group.tile_height()) + row.halo();
  const int64_t across = step.width / step.run();
  int64_t stack = 0;
  for (int64_t threads = group.threads; stack == 0 || stack > highest; threads += group.threads)
    stack = llvm::divideCeilSigned(rows, std::max<int64_t>(threads / across, 1));
  return stack;
}

void set_stack(Step &step, int64_t rows) {
  const size_t axis = step.position_of(*step.axis(Role::Row));
  std::ranges::find(step.loops, axis, &NestLoop::axis)->step = rows;
  step.loops.insert(std::ranges::find(step.loops, Mapping::Lanes, &NestLoop::mapping),
                    {axis, 1, Mapping::Unrolled});
}

}  // namespace

bool can_stack(const Program &program, const Group &group) {
  // A step that goes point by point needs all the threads that it can get.
  const auto is_obstacle = [](const Step &step) {
    return step.is_private() || (step.axis(Role::Column) != nullptr && step.run() == 1);
  };
  return suits_stack(group, group.output()) && !group.nest.shares_rows() &&
         group.output().bins.empty() && !program[group.result].is_recurrence &&
         std::ranges::none_of(group.steps, is_obstacle) && wanted_stack(program, group) > 1;
}

int64_t runs_for_stacks(const Program &program, const Group &group) {
  return wanted_stack(program, group) * gpu::stacking_threads;
}

void stack_runs(const Program &program, Group &group) {
  const int64_t runs = group.tile_points(true) / group.output().run();
  const bool needs_threads =
      runs > runs_for_stacks(program, group) ||
      (group.fast_bytes > gpu::most_bytes_of_few_threads && !has_high_window(group));
  const int64_t threads = needs_threads ? gpu_block_threads : gpu::stacking_threads;
  if (runs < 2 * threads) return;
  group.threads = threads;
  // A step with a halo may take a few more rows, to stay within one turn.
  const int64_t highest = wanted_stack(program, group) * 3 / 2;
  for (Step &step : group.steps) {
    if (!suits_stack(group, step)) continue;
    const int64_t rows = stack_for(group, step, std::min(highest, highest_stack(program, step)));
    if (rows > 1) set_stack(step, rows);
  }
}

}  // namespace sluice
