#include "passes/plan/staging.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/symbolic.h"
#include "passes/plan/borders.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

constexpr int64_t most_fixed_points = 8;
constexpr int64_t most_table_points = 1024;
constexpr int most_zoom = 3;
constexpr int64_t widest_mended_border = 64;

StepAxis reach_in_blocks(const BlockOffset &offset) {
  const auto start_of = [&](int64_t position) { return position & -offset.size; };
  StepAxis reach = *offset.axis;
  // A strip starts at the edge of a block of columns, but each row has its own place in a block.
  const bool is_row = reach.role == Role::Row;
  reach.lo = (is_row ? reach.lo - (offset.size - 1) : start_of(reach.lo)) + offset.lo;
  reach.hi = (is_row ? reach.hi : start_of(reach.hi - 1) + 1) + offset.hi;
  reach.first = start_of(reach.first) + offset.lo;
  const Linear last_block = floor_quotient(linearize(reach.end) - 1, Linear::of(offset.size));
  reach.end = to_exact_expr(last_block * offset.size + offset.hi + 1);
  return reach;
}

/// The part of one axis that `use` reads, or nothing if it does not move with the tile.
std::optional<StepAxis> reach_of(const Group &group, const Use &use, size_t axis,
                                 const Target &target) {
  const Expr &index = use.read->args[axis];
  if (target.is_plain_c() && !group.given_tile && !group.update) {
    if (const std::optional<BlockOffset> in_block = block_offset_of(*use.step, index))
      return reach_in_blocks(*in_block);
  }
  const std::optional<Offset> offset = scaled_offset_of(*use.step, index);
  if (!offset) return std::nullopt;
  // Line buffers advance by one row at a time.
  if (offset->zoom != 0 && !target.is_gpu &&
      !(target.is_plain_c() && offset->follows(Role::Column)))
    return std::nullopt;
  if (offset->axis == nullptr)
    return StepAxis{.role = Role::Fixed, .lo = offset->lo, .hi = offset->hi};
  StepAxis reach = *offset->axis;
  if (!reach.is_tiled())
    return offset->lo == 0 && offset->hi == 0 ? std::optional(reach) : std::nullopt;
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
  return a.role == b.role && a.along == b.along && a.zoom == b.zoom &&
         (a.role != Role::Round || a.var == b.var);
}

void widen(StepAxis &cover, const StepAxis &reach) {
  cover.lo = std::min(cover.lo, reach.lo);
  cover.hi = std::max(cover.hi, reach.hi);
  if (!cover.is_tiled()) return;
  cover.first = std::min(cover.first, reach.first);
  const Prover prover({});
  const Linear excess = exact_value(reach.end) - exact_value(cover.end);
  if (prover.is_nonnegative(excess * -1)) return;
  cover.end = prover.is_nonnegative(excess) ? reach.end : make(Op::Max, {cover.end, reach.end});
}

std::optional<Obstacle> obstacle_in(const Group &group, const std::vector<Use> &uses,
                                    const Target &target) {
  for (const Use &use : uses) {
    if (use.is_guarded)
      return Obstacle{"it is read under a guard",
                      "give it a border, and read it with no condition and no narrowed range"};
    if (group.runs_down ||
        (use.step != &group.output() &&
         std::ranges::none_of(group.steps, [&](const Step &step) { return &step == use.step; })))
      return Obstacle{"it is read by a reduction that does not go tile by tile"};
    if (use.step->is_in_rounds != uses[0].step->is_in_rounds)
      return Obstacle{"it is read both inside and outside the loop around the tile"};
    if (group.spans_rows)
      return Obstacle{"the kernel takes whole rows, which no line buffer holds"};
    if (use.step->is_in_rounds && !target.is_gpu && !group.rounds_span_tile)
      return Obstacle{"line buffers hold no rows from one round of a reduction to the next"};
  }
  return std::nullopt;
}

bool matches_tile(const Group &group, const Step &step) {
  for (const auto &[role, extent] :
       {std::pair{Role::Row, group.tile_height}, {Role::Column, group.tile_width}}) {
    const auto count = std::ranges::count(step.axes, role, &StepAxis::role);
    if (count != (group.output().axis(role) != nullptr ? 1 : 0)) return false;
    if (count == 1 && extent % (1 << std::max(-step.axis(role)->zoom, 0)) != 0) return false;
  }
  return step.axis(Role::Column) != nullptr &&
         std::ranges::all_of(step.axes, [&](const StepAxis &axis) {
           return std::ranges::count(step.axes, axis.var, &StepAxis::var) == 1;
         });
}

/// The least constant, if it is small, that `value` is known not to exceed.
std::optional<int64_t> small_bound(const Prover &prover, const Linear &value) {
  for (int64_t bound = 0; bound <= widest_mended_border; bound++) {
    if (prover.is_nonnegative(Linear::of(bound) - value)) return bound;
  }
  return std::nullopt;
}

/// The axis over just the stage's own points, widened to hold what each tile's border repeats.
std::optional<StepAxis> inside_of(const Group &group, StepAxis axis, const Expr &extent, Op mode) {
  const Prover prover(group.domain);
  const Linear last = exact_value(group.domain[axis.along]) - 1;
  const Linear last_start =
      axis.zoom < 0 ? floor_quotient(last, Linear::of(1 << -axis.zoom)) : last * (1 << axis.zoom);
  const std::optional<int64_t> late = small_bound(prover, last_start - exact_value(extent) + 1);
  const std::optional<int64_t> over =
      small_bound(prover, exact_value(axis.end) - exact_value(extent));
  if (mode == Op::WrapIndex || !late || !over || -axis.first > widest_mended_border ||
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

std::variant<Step, Obstacle> covering_step(const Group &group, const std::vector<Use> &uses,
                                           const std::vector<std::string> &axis_names,
                                           const Target &target) {
  if (const std::optional<Obstacle> obstacle = obstacle_in(group, uses, target)) return *obstacle;
  Step step{.is_in_rounds = uses[0].step->is_in_rounds};
  int64_t oldest_row = farthest_offset;
  for (size_t axis = 0; axis < axis_names.size(); axis++) {
    std::optional<StepAxis> cover;
    for (const Use &use : uses) {
      const std::optional<StepAxis> reach = reach_of(group, use, axis, target);
      if (!reach || (cover && !moves_alike(*cover, *reach))) {
        return Obstacle{
            fmt::format("its index {} is not a fixed distance from the point being computed",
                        axis_names[axis])};
      }
      if (!cover) cover = reach;
      widen(*cover, *reach);
      if (reach->role == Role::Row)
        oldest_row = std::min(oldest_row, reach->lo + use.step->axis(Role::Row)->halo());
    }
    if (!cover || (cover->role == Role::Fixed && cover->halo() >= most_fixed_points))
      return Obstacle{fmt::format("each point reads much of its axis {}", axis_names[axis])};
    // Every step of a tile shares the variable of an outer axis.
    const bool is_shared = cover->role == Role::Outer || cover->role == Role::Round;
    step.axes.push_back(is_shared ? *cover : make_axis(group, axis_names[axis], *cover));
  }
  if (!matches_tile(group, step)) return Obstacle{"its axes do not match the tile's"};
  if (const StepAxis *row = step.axis(Role::Row)) step.live_rows = row->hi - oldest_row + 1;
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
      return (each.role == Role::Outer || each.role == Role::Round) &&
             std::ranges::count(step.axes, each.var, &StepAxis::var) == 0 &&
             std::ranges::all_of(uses, [&](const Use &use) {
               return !use.is_guarded && is_ref(use.read->args[axis], each.var) &&
                      use.step->is_in_rounds == uses[0].step->is_in_rounds;
             });
    });
    if (plane != uses[0].step->axes.end()) {
      step.axes.push_back(*plane);
      step.is_in_rounds = uses[0].step->is_in_rounds;
      continue;
    }
    const int64_t extent = as_integer(array.shape[axis]).value_or(0);
    points *= extent;
    if (points == 0 || points > most_table_points) return std::nullopt;
    step.axes.push_back(
        make_axis(group, names[axis]->name, {.role = Role::Fixed, .hi = extent - 1}));
  }
  const bool has_planes =
      std::ranges::any_of(step.axes, [](const StepAxis &axis) { return axis.role != Role::Fixed; });
  return points > 1 && (!has_planes || array.borders.empty()) ? std::optional(step) : std::nullopt;
}

Expr filler_for(const Array &array) {
  const long double value = std::min(std::max(0.0L, array.range.lo), array.range.hi);
  return is_float(array.type)
             ? constant(array.type, scalar_from_real(array.type, static_cast<double>(value)))
             : integer(static_cast<Int128>(value), array.type);
}

bool is_transposed(const Step &step) {
  const StepAxis *row = step.axis(Role::Row);
  return step.is_copy && row != nullptr && row > step.axis(Role::Column);
}

void mend_border(const Program &program, const Group &group, Step &step) {
  const ArrayId id = step.arrays[0];
  const Array &stage = program[id];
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
  if (!equal(value, point)) step.mending = {std::exchange(step.axes, inside), value};
}

}  // namespace sluice
