// The tiles of a CPU's kernels.
#include <llvm/ADT/STLExtras.h>

#include <bit>

#include "ir/linear.h"
#include "ir/sorting.h"
#include "passes/analysis/work.h"
#include "passes/cpu/passes.h"
#include "passes/cpu/suited_loops.h"
#include "passes/plan/fast_memory.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

/// Whether the output's rows read an array's columns.
bool transposes(const Step &step) {
  return contains(step.value, [&](const Expr &e) {
    const auto follows_column = [&](const Expr &index) {
      return linearize(index).factor_of(value_of(step.axis(Role::Column)->var)) != 0;
    };
    return is_read(e) && e->args.size() > 1 && uses(e->args.back(), step.axis(Role::Row)->var) &&
           std::ranges::any_of(llvm::drop_end(e->args), follows_column);
  });
}

/// How many of a scatter's targets each tile counts for itself.
int64_t bins_of(const Program &program, const Group &group) {
  if (!group.is_update || group.is_on_host || group.nest.tiles.empty() ||
      group.nest.tiles[0].mapping != Mapping::Serial)
    return 0;
  const Array &array = program[group.result];
  const Expr &scatter = store_in(array.definition);
  if (scatter->op != Op::Scatter || scatter->reduction == Reduction::Each || array.rank() == 0)
    return 0;
  // The parts must combine as the terms would have.
  const Type term = scatter->args.back()->type;
  const bool is_sum = scatter->reduction == Reduction::Sum;
  if (is_integer(array.type) ? term != array.type && !(is_sum && is_integer(term))
                             : term != array.type || !is_sum)
    return 0;
  int64_t bins = 1;
  for (const Expr &extent : array.shape)
    bins = std::min(bins * as_integer(extent).value_or(max_extent), most_bins + 1);
  return bins <= most_bins && 4 * bins <= group.tile_points() ? bins : 0;
}

/// A block's rows go along the axis that shares an operand, such as a convolution's filters.
void choose_rows(const Program &program, const Schedule &schedule, Group &group) {
  using Kind = Directive::Kind;
  Step &output = group.steps.back();
  const auto is_scheduled = [&](Kind kind) {
    return line_for_kernel(program, schedule, kind, group) != nullptr;
  };
  if (group.is_update || group.steps.size() > 1 || group.takes_whole_rows() ||
      output.axis(Role::Plane) != nullptr || output.axis(Role::Fixed) != nullptr ||
      output.axis(Role::Row) == nullptr || rows_for_block(group, output) > 1 ||
      std::ranges::any_of(
          std::array{Kind::Reorder, Kind::Tile, Kind::Split, Kind::Map, Kind::March}, is_scheduled))
    return;
  const StepAxis *sharing = axis_sharing_vectors(group, output);
  if (sharing == nullptr) return;
  const size_t rows = sharing->along;
  for (StepAxis &axis : llvm::drop_end(output.axes)) {
    axis.role = axis.along == rows ? Role::Row : Role::Outer;
    group.nest.set_tile(axis.along, 1);
  }
  sort_by(group.nest.tiles, [&](const NestLoop &loop) { return output.axes[loop.axis].role; });
  group.nest.loops = {{rows}};
  output.computed_in = {rows};
}

void shape_tile(const Program &program, const Schedule &schedule, Group &group) {
  const Step &output = group.output();
  const bool has_tile_of_totals = std::ranges::any_of(group.steps, [&](const Step &step) {
    return step.initial && step.axis(Role::Row) != nullptr && !group.is_ring(step);
  });
  if (has_tile_of_totals || output.axis(Role::Column) == nullptr) return;
  const bool has_rows = output.axis(Role::Row) != nullptr;
  const bool is_one_step = has_rows && group.steps.size() == 1;
  if (program[group.result].is_recurrence) {
    group.set_tile(Role::Row, 1);
    group.set_tile(Role::Column, steps_in_vectors(output) ? recurrence_columns : recurrence_rows);
  } else if (!has_rows && has_long_reduction(output.value)) {
    group.set_tile(Role::Column,
                   reduction_for_block(output, output.value) || !group.nest.reductions.empty()
                       ? long_columns_per_call
                       : long_points_per_call);
  } else if (is_one_step && contains(output.value, is_reduce)) {
    const int64_t given = given_axis(program, schedule, group, Role::Row, host_target).share;
    group.set_tile(Role::Row,
                   long_rows_per_call * (given > 0 ? given : rows_for_block(group, output)));
  } else if (is_one_step && !group.spans_rows() && transposes(output)) {
    group.set_tile(Role::Row, transposed_rows);
    group.set_tile(Role::Column, transposed_columns);
  } else if (has_rows && group.marched_axis(output) == output.axis(Role::Row)) {
    for (const Step &step : group.steps) {
      const StepAxis *row = step.axis(Role::Row);
      const auto wanted =
          static_cast<uint64_t>(row != nullptr ? rows_per_halo_row * row->halo() : 0);
      group.set_tile(Role::Row,
                     std::clamp(static_cast<int64_t>(std::bit_ceil(wanted)),
                                std::min(group.tile_height(), tallest_tile), tallest_tile));
    }
  }
}

/// With bins of their own, tiles need not wait for each other.
void add_bins(const Program &program, Group &group) {
  Step &output = group.steps.back();
  const int64_t bins = bins_of(program, group);
  if (bins == 0) return;
  output.bins[group.result] = bins;
  if (bins <= most_bins_in_sets) output.sets_of_bins = sets_of_bins;
  for (NestLoop &loop : group.nest.tiles) loop.mapping = Mapping::Blocks;
}

}  // namespace

void shape_tiles(Planned &planned, const Target &target) {
  for (auto &[pipeline, plan] : planned.pipelines) {
    for (Group &group : plan.groups) {
      if (!group.runs_on(target).is_plain_c()) continue;
      choose_rows(planned.program, pipeline.schedule, group);
      shape_tile(planned.program, pipeline.schedule, group);
    }
  }
}

void fit_tiles(Planned &planned, const Target &target) {
  for (PlannedPipeline &each : planned.pipelines) {
    for (Group &group : each.plan.groups) {
      const Target &own = group.runs_on(target);
      if (own.is_plain_c()) add_bins(planned.program, group);
      if (!own.is_gpu) fit_line_buffers(planned.program, group, own);
    }
  }
}

}  // namespace sluice::cpu
