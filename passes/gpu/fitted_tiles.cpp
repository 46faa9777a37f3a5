#include "passes/gpu/fitted_tiles.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <bit>

#include "passes/analysis/work.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

int64_t halo_along(const Group &group, size_t along) {
  int64_t halo = 0;
  for (const Step &step : group.steps) {
    if (const StepAxis *axis = step.axis_along(along)) halo = std::max(halo, axis->halo());
  }
  return halo;
}

/// What the tile's extent along an axis must be a multiple of.
int64_t multiple_along(const Group &group, const StepAxis &own) {
  int64_t multiple = 1;
  for (const Step &step : group.steps) {
    const StepAxis *axis = step.axis_along(own.along);
    if (axis != nullptr)
      multiple = std::max(multiple, step.share(own.role) << std::max(-axis->zoom, 0));
  }
  return multiple;
}

Expr tiles_beside(KernelBuilder &builder, size_t along) {
  Expr count;
  for (const NestLoop &loop : builder.group().nest.tiles) {
    const StepAxis &axis = builder.group().output().axes[loop.axis];
    if (loop.axis == along) continue;
    const Expr extent = builder.extent_along(axis);
    const Expr tiles = cast(
        Type::I64, axis.is_tiled()
                       ? intrinsic("ceil_div", Type::I32, {extent, builder.tile_extent(loop.axis)})
                       : extent);
    count = count ? make_exact(Op::Mul, {count, tiles}) : tiles;
  }
  return count ? count : integer(1, Type::I64);
}

}  // namespace

void fit_to_constants(Group &group) {
  const Step &output = group.output();
  const int64_t points = group.tile_points(true);
  bool has_shrunk = false;
  for (const Role role : {Role::Row, Role::Column}) {
    const StepAxis *axis = output.axis(role);
    const int64_t extent =
        axis != nullptr ? as_integer(group.nest.domain[axis->along]).value_or(0) : 0;
    if (extent == 0 || extent >= group.tile(role) || group.is_given(role)) continue;
    const int64_t multiple = multiple_along(group, *axis);
    group.set_tile(role, llvm::divideCeilSigned(extent, multiple) * multiple);
    has_shrunk = true;
  }
  // The other axis takes up the threads that are left.
  for (const Role role : {Role::Row, Role::Column}) {
    const StepAxis *axis = output.axis(role);
    if (!has_shrunk || axis == nullptr || group.is_given(role) ||
        axis == group.marched_axis(output))
      continue;
    const int64_t most = as_integer(group.nest.domain[axis->along])
                             .value_or(role == Role::Row ? max_extent : gpu::widest_tile);
    const int64_t wanted = std::min(points, gpu_block_threads * output.run());
    while (2 * group.tile_points(true) <= wanted && 2 * group.tile(role) <= most)
      group.set_tile(role, 2 * group.tile(role));
  }
}

void leave_to_host(Group &group) {
  const Step &output = group.output();
  const auto is_open = [&](const StepAxis *axis) {
    return axis != nullptr && !as_integer(group.nest.domain[axis->along]) &&
           !group.nest.loop_over(axis->along)->is_given();
  };
  if (const StepAxis *axis = group.marched_axis(output)) {
    const auto is_ring = [&](const Step &step) {
      return step.ring > 0 || step.axis_along(axis->along) == nullptr;
    };
    if (is_open(axis) && llvm::all_of(llvm::drop_end(group.steps), is_ring) &&
        group.nest.reductions.empty()) {
      NestLoop &loop = *group.nest.loop_over(axis->along);
      loop.is_fitted = true;
      loop.step = std::clamp<int64_t>(
          gpu::slices_per_halo_slice * static_cast<int64_t>(std::bit_ceil(
                                           static_cast<uint64_t>(halo_along(group, axis->along)))),
          loop.step, 2 * loop.step);
    }
    return;
  }
  const bool is_plain =
      group.steps.size() == 1 && output.bins.empty() && output.axis(Role::Plane) == nullptr &&
      output.axis(Role::Row) != nullptr && output.share(Role::Row) == 1 &&
      output.share(Role::Column) == output.run() && group.threads == gpu_block_threads &&
      group.tile_width() / output.run() <= 2 * warp_threads &&
      std::has_single_bit(static_cast<uint64_t>(group.tile_points()));
  if (!is_plain || !is_open(output.axis(Role::Column)) || group.is_given(Role::Row)) return;
  // No device has fewer threads in a block than a row of the tile then has runs.
  while (group.tile_width() / output.run() > warp_threads) {
    group.set_tile(Role::Column, group.tile_width() / 2);
    group.set_tile(Role::Row, group.tile_height() * 2);
  }
  for (const Role role : {Role::Row, Role::Column})
    group.nest.loop_over(output.axis(role)->along)->is_fitted = true;
}

void declare_fitted_extents(KernelBuilder &builder) {
  const Group &group = builder.group();
  const Step &output = group.output();
  const auto share_out = [&](const StepAxis &axis, const std::string &name, const Expr &least,
                             const Expr &most, int64_t limit) {
    const Expr others = tiles_beside(builder, axis.along);
    builder.fitted_extents[axis.along] = builder.host_value(
        name, limit,
        intrinsic("sl_share_out", Type::I32, {builder.extent_along(axis), others, least, most}));
  };
  if (const StepAxis *axis = group.marched_axis(output);
      axis != nullptr && group.nest.loop_over(axis->along)->is_fitted) {
    const int64_t most = group.nest.tile(axis->along);
    const auto least = static_cast<int64_t>(
        std::bit_ceil(static_cast<uint64_t>(2 * halo_along(group, axis->along))));
    return share_out(*axis, "tile_depth", integer(std::min(least, most)), integer(most), most);
  }
  const StepAxis *column = output.axis(Role::Column);
  if (column == nullptr || !group.nest.loop_over(column->along)->is_fitted) return;
  const Expr width = builder.fitted_extents[column->along] = builder.host_value(
      "tile_columns", group.tile_width(),
      intrinsic(
          "sl_fit", Type::I32,
          {builder.extent_along(*column), integer(output.run()), integer(group.tile_width())}));
  const auto rows_for = [&](int64_t points) { return make(Op::Div, {integer(points), width}); };
  share_out(*output.axis(Role::Row), "tile_rows",
            rows_for(std::min(gpu_block_threads * output.run(), group.tile_points())),
            rows_for(group.tile_points()), group.tile_points() / output.run());
}

}  // namespace sluice
