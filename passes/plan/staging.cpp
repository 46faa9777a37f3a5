#include "passes/plan/staging.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/symbolic.h"
#include "passes/plan/borders.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

constexpr int64_t most_fixed_points = 8;
constexpr int most_zoom = 3;

StepAxis reach_in_blocks(const BlockOffset &offset) {
  const auto start_of = [&](int64_t position) { return position & -offset.size; };
  StepAxis reach = *offset.axis;
  // A tile starts at the edge of a block of columns, but each row has its own place in a block.
  const bool is_row = reach.role == Role::Row;
  reach.lo = (is_row ? reach.lo - (offset.size - 1) : start_of(reach.lo)) + offset.lo;
  reach.hi = (is_row ? reach.hi : start_of(reach.hi - 1) + 1) + offset.hi;
  reach.first = start_of(reach.first) + offset.lo;
  const Linear last_block = floor_quotient(linearize(reach.end) - 1, Linear::of(offset.size));
  reach.end = to_exact_expr(last_block * offset.size + offset.hi + 1);
  return reach;
}

/// Whether the indices that tiles cover along a reduction are known to stay within an i32.
bool is_bounded(const Group &group, const StepAxis &axis) {
  if (!group.nest.is_reduction(axis.along)) return true;
  const ReductionRange &range = group.nest.reduction(axis.along);
  return as_integer(range.start) >= 0 && range_of_entry(range.end).hi <= max_extent + extent_slack;
}

/// The part of one axis that `use` reads, or nothing if it does not move with the tile.
std::optional<StepAxis> reach_of(const Group &group, const Use &use, size_t axis,
                                 const Target &target, bool takes_any_axes) {
  const Expr &index = use.read->args[axis];
  if (target.is_plain_c() && !group.is_update) {
    const std::optional<BlockOffset> in_block = block_offset_of(*use.step, index);
    if (in_block &&
        (in_block->axis->role == Role::Row ||
         (in_block->axis->role == Role::Column && group.tile_width() % in_block->size == 0)))
      return reach_in_blocks(*in_block);
  }
  const std::optional<Offset> offset = scaled_offset_of(*use.step, index);
  if (!offset) return std::nullopt;
  if (offset->axis == nullptr)
    return StepAxis{.role = Role::Fixed, .lo = offset->lo, .hi = offset->hi};
  // A march advances by one slice at a time.
  const bool may_zoom = offset->follows(Role::Column)
                            ? !target.selects_vectors
                            : target.is_gpu && offset->follows(Role::Row) &&
                                  offset->axis != group.marched_axis(*use.step);
  if (offset->zoom != 0 && !may_zoom) return std::nullopt;
  StepAxis reach = *offset->axis;
  if (!reach.is_tiled()) {
    if (offset->lo == 0 && offset->hi == 0) return reach;
    if (!takes_any_axes || !is_bounded(group, reach)) return std::nullopt;
    reach.role = Role::Plane;
  }
  // `hi` counts from the tile's last point, which is the one before a multiple of its extent.
  reach.lo = offset->least_at(reach.lo);
  reach.hi = offset->most_at(reach.hi - 1) + 1;
  reach.zoom += offset->zoom;
  reach.first = offset->least_at(reach.first);
  reach.end = offset->end();
  return std::max(-reach.lo, reach.hi) <= farthest_offset && std::abs(reach.zoom) <= most_zoom
             ? std::optional(reach)
             : std::nullopt;
}

bool moves_alike(const StepAxis &a, const StepAxis &b) {
  return std::max(a.role, Role::Plane) == std::max(b.role, Role::Plane) && a.along == b.along &&
         a.zoom == b.zoom;
}

void widen(StepAxis &cover, const StepAxis &reach) {
  cover.role = std::max(cover.role, reach.role);
  cover.lo = std::min(cover.lo, reach.lo);
  cover.hi = std::max(cover.hi, reach.hi);
  if (!cover.is_tiled()) return;
  cover.first = std::min(cover.first, reach.first);
  const Prover prover({});
  const Linear excess = exact_value(reach.end) - exact_value(cover.end);
  if (prover.is_nonnegative(excess * -1)) return;
  cover.end = prover.is_nonnegative(excess) ? reach.end : make(Op::Max, {cover.end, reach.end});
}

bool is_in_marched_reduction(const Group &group, const Step &step) {
  return group.is_in_reduction(step) && !group.nest.is_reduction(step.computed_in[0]);
}

/// A step is in the loops that its readers are all in, but in a march only if it has that axis.
void place_with_readers(const Group &group, const std::vector<Use> &uses, Step &step) {
  for (const size_t axis : uses[0].step->computed_in) {
    const auto is_inside = [&](const Use &use) {
      return llvm::is_contained(use.step->computed_in, axis);
    };
    if (group.nest.is_reduction(axis)) step.stored_in++;
    if (group.nest.is_reduction(axis) ||
        (step.axis_along(axis) != nullptr && std::ranges::all_of(uses, is_inside)))
      step.computed_in.push_back(axis);
  }
}

std::optional<Obstacle> obstacle_in(const Group &group, const std::vector<Use> &uses) {
  for (const Use &use : uses) {
    if (use.is_guarded)
      return Obstacle{"it is read under a guard",
                      "give it a border, and read it with no condition and no narrowed range"};
    if (group.runs_down() ||
        (use.step != &group.output() &&
         std::ranges::none_of(group.steps, [&](const Step &step) { return &step == use.step; })))
      return Obstacle{"it is read by a reduction that does not go tile by tile"};
    if (group.is_in_reduction(*use.step) != group.is_in_reduction(*uses[0].step))
      return Obstacle{"it is read both inside and outside the loop around the tile"};
    if (group.spans_rows())
      return Obstacle{"the kernel takes whole rows, which no line buffer holds"};
    if (is_in_marched_reduction(group, *use.step))
      return Obstacle{
          "its reader has a reduction's loop for each row, and no ring serves all of that loop"};
  }
  return std::nullopt;
}

bool matches_tile(const Group &group, const Step &step, bool takes_any_axes) {
  std::set<size_t> followed;
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Fixed) continue;
    if (!followed.insert(axis.along).second ||
        group.nest.tile(axis.along) % (1 << std::max(-axis.zoom, 0)) != 0)
      return false;
  }
  if (takes_any_axes && !group.takes_whole_rows())
    return std::ranges::any_of(step.axes, &StepAxis::is_tiled);
  return step.axis(Role::Column) != nullptr &&
         (step.axis(Role::Row) != nullptr) == (group.output().axis(Role::Row) != nullptr);
}

/// The least constant, if it is small, that `value` is known not to exceed.
std::optional<int64_t> small_bound(const Prover &prover, const Linear &value) {
  for (int64_t bound = 0; bound <= gpu::widest_filled_border; bound++) {
    if (prover.is_nonnegative(Linear::of(bound) - value)) return bound;
  }
  return std::nullopt;
}

/// The axis over just the stage's own points, widened to hold what each tile's border repeats.
std::optional<StepAxis> inside_of(const Group &group, StepAxis axis, const Expr &extent, Op mode) {
  const Prover prover(group.nest.domain);
  const Linear last = exact_value(group.nest.domain[axis.along]) - 1;
  const Linear last_start =
      axis.zoom < 0 ? floor_quotient(last, Linear::of(1 << -axis.zoom)) : last * (1 << axis.zoom);
  const std::optional<int64_t> late = small_bound(prover, last_start - exact_value(extent) + 1);
  const std::optional<int64_t> over =
      small_bound(prover, exact_value(axis.end) - exact_value(extent));
  if (mode == Op::WrapIndex || !late || !over || -axis.first > gpu::widest_filled_border ||
      !small_bound(prover, exact_value(extent) - exact_value(axis.end)))
    return std::nullopt;
  const bool reflects = mode == Op::MirrorIndex || mode == Op::ReflectIndex;
  if (mode != Op::Inside) {
    axis.lo = std::min(axis.lo, -*late - (reflects ? *over : 0));
    axis.hi = std::max(axis.hi, reflects ? -axis.first : 0);
  }
  axis.first = 0;
  axis.end = extent;
  return make_axis(group, axis.var->name, axis);
}

}  // namespace

bool has_split_reduction(const Group &group) {
  return std::ranges::any_of(group.nest.loops, [&](const NestLoop &loop) {
    return group.nest.is_reduction(loop.axis) && loop.step > 1;
  });
}

std::variant<Step, Obstacle> covering_step(const Group &group, const std::vector<Use> &uses,
                                           const std::vector<std::string> &axis_names,
                                           const Target &target, bool takes_any_axes) {
  if (const std::optional<Obstacle> obstacle = obstacle_in(group, uses)) return *obstacle;
  takes_any_axes = takes_any_axes && !group.takes_whole_rows();
  Step step;
  int64_t oldest_slice = farthest_offset;
  for (size_t axis = 0; axis < axis_names.size(); axis++) {
    std::optional<StepAxis> cover;
    for (const Use &use : uses) {
      const std::optional<StepAxis> reach = reach_of(group, use, axis, target, takes_any_axes);
      if (!reach || (cover && !moves_alike(*cover, *reach))) {
        return Obstacle{
            fmt::format("its index {} is not a fixed distance from the point being computed",
                        axis_names[axis])};
      }
      if (!cover) cover = reach;
      widen(*cover, *reach);
      const StepAxis *marched = group.marched_axis(*use.step);
      if (marched != nullptr && reach->is_tiled() && reach->along == marched->along)
        oldest_slice = std::min(oldest_slice, reach->lo + marched->halo());
    }
    if (!cover || (cover->role == Role::Fixed && cover->halo() >= most_fixed_points))
      return Obstacle{fmt::format("each point reads much of its axis {}", axis_names[axis])};
    // Every step of a tile shares the variable of an outer axis, and its name is then taken.
    const bool is_taken =
        cover->role == Role::Plane && group.output().axis_along(cover->along) == nullptr;
    step.axes.push_back(
        cover->role == Role::Outer
            ? *cover
            : make_axis(group, axis_names[axis] + (is_taken ? "_index" : ""), *cover));
  }
  if (!matches_tile(group, step, takes_any_axes))
    return Obstacle{"its axes do not match the tile's"};
  place_with_readers(group, uses, step);
  if (const StepAxis *marched = group.marched_axis(step))
    step.live_slices = marched->hi - oldest_slice + 1;
  return step;
}

std::optional<Step> table_step(const Group &group, const std::vector<Use> &uses, const Array &array,
                               const Target &target) {
  const auto follows_row = [&](const Use &use) {
    return group.finish && use.step == &*group.finish;
  };
  if (!target.is_gpu || array.is_shapeless() || group.output().axis(Role::Column) == nullptr ||
      std::ranges::any_of(uses, follows_row))
    return std::nullopt;
  const std::vector<Var> names =
      array.indices.empty() ? implicit_indices(array.rank()) : array.indices;
  Step step;
  int64_t points = 1;
  for (size_t axis = 0; axis < array.rank(); axis++) {
    const auto plane = std::ranges::find_if(uses[0].step->axes, [&](const StepAxis &each) {
      return each.role == Role::Outer && !is_in_marched_reduction(group, *uses[0].step) &&
             std::ranges::count(step.axes, each.var, &StepAxis::var) == 0 &&
             std::ranges::all_of(uses, [&](const Use &use) {
               return !use.is_guarded && is_ref(use.read->args[axis], each.var) &&
                      group.is_in_reduction(*use.step) == group.is_in_reduction(*uses[0].step);
             });
    });
    if (plane != uses[0].step->axes.end()) {
      step.axes.push_back(*plane);
      continue;
    }
    const int64_t extent = as_integer(array.shape[axis]).value_or(0);
    points *= extent;
    if (points == 0 || points > gpu::most_table_points) return std::nullopt;
    step.axes.push_back(
        make_axis(group, names[axis]->name, {.role = Role::Fixed, .hi = extent - 1}));
  }
  const bool has_planes =
      std::ranges::any_of(step.axes, [](const StepAxis &axis) { return axis.role != Role::Fixed; });
  if (has_planes) place_with_readers(group, uses, step);
  return points > 1 && (!has_planes || array.borders.empty()) ? std::optional(step) : std::nullopt;
}

void plan_border_fill(const Program &program, const Group &group, Step &step) {
  const ArrayId id = step.arrays[0];
  const Array &stage = program[id];
  // Filling copies within a whole tile of rows and columns.
  if (group.nest.march() != nullptr || step.axis(Role::Plane) != nullptr ||
      step.axis(Role::Column) == nullptr)
    return;
  std::vector<StepAxis> inside = step.axes;
  for (size_t axis = 0; axis < stage.borders.size(); axis++) {
    const StepAxis &reach = step.axes[axis];
    if (stays_inside(program, group, step, value_of(reach.var), stage.shape[axis])) continue;
    const std::optional<StepAxis> own =
        reach.is_tiled() ? inside_of(group, reach, stage.shape[axis], stage.borders[axis].mode)
                         : std::nullopt;
    if (!own) return;
    inside[axis] = *own;
  }
  const Expr point = read(id, stage.type, point_of(step));
  const Expr value = with_border(program, group, step, point,
                                 [&](const Exprs &indices) { return with_args(point, indices); });
  if (!equal(value, point)) step.border_fill = {std::exchange(step.axes, inside), value};
}

}  // namespace sluice
