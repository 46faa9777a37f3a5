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

/// A step, as yet without a value, that covers all of `uses`; or what prevents one.
std::variant<Step, Obstacle> covering_step(const Group &group, const std::vector<Use> &uses,
                                           const std::vector<std::string> &axis_names,
                                           const Target &target);
/// The same for a small array of which any point may read any element: a block holds all of it.
std::optional<Step> table_step(const Group &group, const std::vector<Use> &uses, const Array &array,
                               const Target &target);
/// A value that stands where an array has none, and is in its range.
Expr filler_for(const Array &array);
/// Whether the step copies an array whose rows run down the tile.
bool is_transposed(const Step &step);
/// Narrows `step` to the points inside its stage, if those outside can then be copied from them.
void mend_border(const Program &program, const Group &group, Step &step);

}  // namespace sluice
