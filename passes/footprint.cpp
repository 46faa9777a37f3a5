#include "passes/footprint.h"

#include <fmt/format.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <bit>

#include "ir/value_ranges.h"
#include "passes/symbolic.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// Small enough that no index of a tile leaves i32.
constexpr int64_t farthest_offset = 1 << 16;
constexpr int64_t most_fixed_points = 8;

void find_uses(const Expr &e, ArrayId array, Use context, std::vector<Use> &uses) {
  if (e->op == Op::Reduce) context.repeats *= points_of(e);
  for (size_t i = 0; i < e->args.size(); i++) {
    Use inner = context;
    inner.is_guarded = context.is_guarded || (e->guards && i > 0);
    find_uses(e->args[i], array, inner, uses);
  }
  if (e->op != Op::Read || e->array != array) return;
  const auto same = std::ranges::find_if(
      uses, [&](const Use &use) { return use.step == context.step && equal(use.read, e); });
  context.read = e;
  if (same == uses.end()) return uses.push_back(context);
  same->is_guarded = same->is_guarded && context.is_guarded;
}

std::string distance_word(int64_t distance, std::string_view before, std::string_view after) {
  if (distance == 0) return "";
  return fmt::format("_{}{}", distance < 0 ? before : after,
                     std::abs(distance) == 1 ? "" : std::to_string(std::abs(distance)));
}

/// The part of one axis that `use` reads, or nothing if it does not move with the tile.
std::optional<StepAxis> reach_of(const Use &use, size_t axis) {
  const std::optional<Offset> offset = offset_of(*use.step, use.read->args[axis]);
  if (!offset) return std::nullopt;
  if (offset->axis == nullptr)
    return StepAxis{.role = Role::Fixed, .lo = offset->lo, .hi = offset->hi};
  StepAxis reach = *offset->axis;
  reach.lo += offset->lo;
  reach.hi += offset->hi;
  if (reach.role == Role::Outer && (reach.lo != 0 || reach.hi != 0)) return std::nullopt;
  return std::max(-reach.lo, reach.hi) <= farthest_offset ? std::optional(reach) : std::nullopt;
}

}  // namespace

std::vector<Use> uses_of(const Group &group, ArrayId array) {
  std::vector<Use> uses;
  for (const Step *step : group.all_steps()) find_uses(step->value, array, {.step = step}, uses);
  return uses;
}

std::optional<Offset> offset_of(const Step &step, const Expr &index) {
  Linear rest = linearize(index);
  Offset offset;
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Fixed || offset.axis != nullptr ||
        rest.factor_of(value_of(axis.var)) != 1)
      continue;
    offset.axis = &axis;
    rest = rest - Linear::of(value_of(axis.var));
  }
  const auto counts = [](const Linear::Term &term) {
    return term.atom->op == Op::Variable && term.atom->vars[0]->is_counter;
  };
  if (!std::ranges::all_of(rest.terms, counts)) return std::nullopt;
  const Range range = rest.range();
  if (!range.within(Range::between(-farthest_offset, farthest_offset))) return std::nullopt;
  offset.lo = static_cast<int64_t>(range.lo);
  offset.hi = static_cast<int64_t>(range.hi);
  return offset;
}

bool stays_inside(const Program &program, const Group &group, const Step &step, const Expr &index,
                  const Expr &extent) {
  if (is_index_remap(index->op) && equal(index->args[1], extent)) return true;
  const Range range = Ranges(program).of(index);
  if (range.lo < 0) return false;
  Linear most = Linear::of(static_cast<Int128>(range.hi));
  if (const std::optional<Offset> offset = offset_of(step, index);
      offset && offset->axis != nullptr) {
    most = exact_value(group.domain[offset->axis->along]) - 1 + offset->axis->hi + offset->hi;
  }
  // The step after a row runs even if the row is empty.
  const bool is_after_row = group.finish && step.axis(Role::Column) == nullptr;
  return Prover({group.domain.begin(), group.domain.end() - (is_after_row ? 1 : 0)})
      .is_nonnegative(exact_value(extent) - 1 - most);
}

std::string position_suffix(const Step &step, const Exprs &indices) {
  std::string suffix;
  for (Expr index : indices) {
    if (is_index_remap(index->op)) index = index->args[0];
    const Linear linear = linearize(index);
    const auto distance = static_cast<int64_t>(linear.constant);
    if (linear.is_constant())
      suffix += fmt::format("_{}{}", distance < 0 ? "minus" : "", std::abs(distance));
    for (const StepAxis &axis : step.axes) {
      if (linear.factor_of(value_of(axis.var)) == 0) continue;
      if (axis.role == Role::Row) {
        suffix += distance_word(distance, "above", "below");
      } else {
        suffix += axis.role == Role::Column ? distance_word(distance, "left", "right")
                                            : distance_word(distance, "before", "after");
      }
      break;
    }
  }
  return suffix;
}

StepAxis make_axis(const Group &group, const std::string &name, StepAxis axis) {
  if (axis.role == Role::Fixed) {
    axis.var = make_counter(name, axis.lo, axis.hi);
  } else {
    const auto extent = static_cast<int64_t>(std::clamp<long double>(
        range_of_entry(group.domain[axis.along]).hi, 1, max_extent + extent_slack));
    axis.var = make_var(name, Type::I32, Range::between(axis.lo, extent - 1 + axis.hi));
  }
  return axis;
}

std::variant<Step, std::string> covering_step(const Group &group, const std::vector<Use> &uses,
                                              const std::vector<std::string> &axis_names) {
  if (std::ranges::any_of(uses, &Use::is_guarded)) return "it is read under a guard";
  Step step;
  int64_t oldest_row = farthest_offset;
  for (size_t axis = 0; axis < axis_names.size(); axis++) {
    std::optional<StepAxis> cover;
    for (const Use &use : uses) {
      const std::optional<StepAxis> reach = reach_of(use, axis);
      if (!reach || (cover && (cover->role != reach->role || cover->along != reach->along))) {
        return fmt::format("its index {} is not a fixed distance from the point being computed",
                           axis_names[axis]);
      }
      if (!cover) cover = reach;
      cover->lo = std::min(cover->lo, reach->lo);
      cover->hi = std::max(cover->hi, reach->hi);
      if (reach->role == Role::Row)
        oldest_row = std::min(oldest_row, reach->lo + use.step->axis(Role::Row)->halo());
    }
    if (!cover || (cover->role == Role::Fixed && cover->halo() >= most_fixed_points))
      return fmt::format("each point reads much of its axis {}", axis_names[axis]);
    // Every step of a tile shares the variable of an outer axis.
    step.axes.push_back(cover->role == Role::Outer ? *cover
                                                   : make_axis(group, axis_names[axis], *cover));
  }
  for (const Role role : {Role::Row, Role::Column}) {
    const auto count = std::ranges::count(step.axes, role, &StepAxis::role);
    if (count != (group.output().axis(role) != nullptr ? 1 : 0))
      return "its axes do not match the tile's";
  }
  const auto outer_count = [&](const StepAxis &axis) {
    return std::ranges::count(step.axes, axis.var, &StepAxis::var);
  };
  if (step.axis(Role::Column) == nullptr ||
      std::ranges::any_of(step.axes, [&](const StepAxis &axis) { return outer_count(axis) > 1; }))
    return "its axes do not match the tile's";
  if (const StepAxis *row = step.axis(Role::Row)) step.live_rows = row->hi - oldest_row + 1;
  return step;
}

int64_t ring_rows(const Step &step) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(step.live_rows)));
}

int64_t row_padding(const Step &step, const Target &target) {
  const int64_t halo = step.axis(Role::Column)->halo();
  // A vector's neighbours come from the whole of the next one.
  return target.selects_vectors && halo > 0
             ? llvm::divideCeilSigned(halo, hvx_vector_bytes) * hvx_vector_bytes + hvx_vector_bytes
             : halo;
}

int64_t staged_bytes(const Step &step, Type storage, const Target &target, int64_t tile_height,
                     int64_t tile_width) {
  int64_t elements = tile_width + row_padding(step, target);
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Fixed) elements *= axis.halo() + 1;
    if (axis.role == Role::Row)
      elements *= target.is_gpu ? tile_height + axis.halo() : ring_rows(step);
  }
  const int64_t alignment = target.selects_vectors ? hvx_vector_bytes : 1;
  return llvm::divideCeilSigned(elements * bytes_of(storage), alignment) * alignment;
}

int64_t fast_bytes_of(const Program &program, const Group &group, const Target &target,
                      int64_t tile_width) {
  int64_t bytes = 0;
  for (const RowTotal &total : group.totals) bytes += gpu_block_threads * bytes_of(total.var->type);
  for (size_t i = 0; i + 1 < group.steps.size(); i++) {
    bytes += staged_bytes(group.steps[i], program[group.steps[i].arrays[0]].storage_type(), target,
                          group.tile_height, tile_width);
  }
  return bytes;
}

bool has_room_for(const Program &program, const Group &group, const Step &step, Type storage,
                  const Target &target) {
  const int64_t width =
      std::min(group.tile_width, target.least_tile_width *
                                     (target.is_gpu ? target.tile_height / group.tile_height : 1));
  return fast_bytes_of(program, group, target, width) +
             staged_bytes(step, storage, target, group.tile_height, width) <=
         target.fast_bytes;
}

}  // namespace sluice
