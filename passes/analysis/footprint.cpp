#include "passes/analysis/footprint.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "ir/procedures/procedure.h"
#include "ir/value_ranges.h"
#include "passes/analysis/symbolic.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// `is_in_loop` says that `e` is in a loop of stores, which shares nothing with the loops beside
/// it.
void find_uses(const Expr &e, ArrayId array, Use context, std::vector<Use> &uses,
               bool is_in_loop = false) {
  if (e->op == Op::Loop) context.repeats *= rounds_of(e);
  if (e->op == Op::Reduce) {
    context.repeats *= points_of(e);
    is_in_loop = is_in_loop || e->reduction == Reduction::Each;
  }
  for (size_t i = 0; i < e->args.size(); i++) {
    if (e->args[i]->args.empty() && e->args[i]->op != Op::Read) continue;
    Use inner = context;
    inner.is_guarded = context.is_guarded || (e->guards && i > 0);
    find_uses(e->args[i], array, inner, uses, is_in_loop && e->op != Op::Previous);
  }
  if (e->op != Op::Read || e->array != array) return;
  const auto same = std::ranges::find_if(
      uses, [&](const Use &use) { return use.step == context.step && equal(use.read, e); });
  context.read = e;
  if (same == uses.end()) return uses.push_back(context);
  if (is_in_loop) same->repeats = std::max(same->repeats, context.repeats);
  if (same->is_guarded) same->guarded_again++;
  same->is_guarded = same->is_guarded && context.is_guarded;
}

/// Whether `index` counts down along one of the step's axes, and stays within `extent`.
bool is_flip_within(const Step &step, const Expr &index, const Expr &extent) {
  return std::ranges::any_of(step.axes, [&](const StepAxis &axis) {
    if (!axis.is_tiled() || !uses(index, axis.var)) return false;
    const Linear top = linearize(index) + Linear::of(value_of(axis.var));
    const Prover prover({});
    return std::ranges::all_of(
               top.terms, [](const Linear::Term &term) { return is_entry_value(term.atom); }) &&
           prover.is_nonnegative(top - exact_value(axis.end) + 1) &&
           prover.is_nonnegative(exact_value(extent) - 1 - top + axis.first);
  });
}

}  // namespace

std::vector<Use> uses_of(const Group &group, ArrayId array) {
  std::vector<Use> uses;
  for (const Step *step : group.all_steps()) find_uses(step->value, array, {.step = step}, uses);
  return uses;
}

bool stays_inside(const Program &program, const Group &group, const Step &step, const Expr &index,
                  const Expr &extent) {
  if (is_index_remap(index->op) && equal(index->args[1], extent)) return true;
  const Range range = Ranges(program).of(index);
  if (range.lo < 0) return is_flip_within(step, index, extent);
  Linear most = Linear::of(static_cast<Int128>(range.hi));
  if (const std::optional<Offset> offset = scaled_offset_of(step, index);
      offset && offset->axis != nullptr)
    most = exact_value(offset->end()) - 1;
  // The step after a row runs even if the row is empty.
  const bool is_after_row = group.takes_whole_rows() && step.axis(Role::Column) == nullptr;
  return Prover({group.nest.domain.begin(), group.nest.domain.end() - (is_after_row ? 1 : 0)})
      .is_nonnegative(exact_value(extent) - 1 - most);
}

std::string distance_word(int64_t distance, std::string_view before, std::string_view after) {
  if (distance == 0) return "";
  return fmt::format("_{}{}", distance < 0 ? before : after,
                     std::abs(distance) == 1 ? "" : std::to_string(std::abs(distance)));
}

std::string position_suffix(const Step &step, const Exprs &indices) {
  std::string suffix;
  for (Expr index : indices) {
    if (is_index_remap(index->op)) index = index->args[0];
    const std::optional<Offset> offset = scaled_offset_of(step, index);
    const Linear linear = offset && offset->zoom < 0
                              ? Linear::of(value_of(offset->axis->var)) + offset->lo
                              : linearize(index);
    const auto distance = static_cast<int64_t>(linear.constant);
    if (linear.is_constant())
      suffix += fmt::format("_{}{}", distance < 0 ? "minus" : "", std::abs(distance));
    const auto is_in_index = [&](const StepAxis &axis) {
      return linear.factor_of(value_of(axis.var)) != 0;
    };
    const auto tiled = std::ranges::find_if(
        step.axes, [&](const StepAxis &axis) { return axis.is_tiled() && is_in_index(axis); });
    if (tiled != step.axes.end()) {
      for (const StepAxis &axis : step.axes) {
        if (axis.role == Role::Outer && llvm::is_contained(step.computed_in, axis.along) &&
            is_in_index(axis))
          suffix += "_" + axis.var->name;
      }
      suffix += tiled->role == Role::Plane ? distance_word(distance, "before", "after")
                : tiled->role == Role::Row ? distance_word(distance, "above", "below")
                                           : distance_word(distance, "left", "right");
    } else if (!linear.is_constant()) {
      suffix += distance_word(distance, "before", "after");
    }
  }
  return suffix;
}

StepAxis make_axis(const Group &group, const std::string &name, StepAxis axis) {
  if (axis.role == Role::Fixed) {
    axis.var = make_counter(name, axis.lo, axis.hi);
  } else {
    if (!axis.end) {
      axis.first = axis.lo;
      axis.end = plus(group.nest.domain[axis.along], axis.hi);
    }
    const auto end = static_cast<int64_t>(
        std::min<long double>(range_of_entry(axis.end).hi,
                              axis.zoom > 0 ? INT32_MAX : max_extent + extent_slack + axis.hi));
    axis.var = make_var(name, Type::I32, Range::between(axis.first, std::max(end - 1, axis.first)));
  }
  return axis;
}

}  // namespace sluice
