// The steps that can hold an array in fast memory.
#pragma once

#include "passes/analysis/footprint.h"
#include "passes/plan/fast_memory.h"

namespace sluice {

/// Why something cannot be done, and what change would allow it, if one would.
struct Obstacle {
  std::string reason;
  std::string advice;
  /// Whether it is only a matter of cost.
  bool yields_to_schedule = false;
};

/// A step, as yet without a value, that covers all of `uses`; or what prevents one. Unless
/// `takes_any_axes`, it must have the tile's rows and columns, and no halo along other axes.
std::variant<Step, Obstacle> covering_step(const Group &group, const std::vector<Use> &uses,
                                           const std::vector<std::string> &axis_names,
                                           const Target &target, bool takes_any_axes);
/// Whether a reduction around the tile takes several values at a time, which tiles then span.
bool has_split_reduction(const Group &group);
/// The same for a small array of which any point may read any element: a block holds all of it.
std::optional<Step> table_step(const Group &group, const std::vector<Use> &uses, const Array &array,
                               const Target &target);
/// Narrows `step` to the points inside its stage, if those outside can then be copied from them.
void plan_border_fill(const Program &program, const Group &group, Step &step);

}  // namespace sluice
