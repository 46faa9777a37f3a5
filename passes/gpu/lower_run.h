// One run of a step: load its windows, compute each point from registers, and store the results.
#pragma once

#include "passes/gpu/thread_point.h"

namespace sluice {

struct LoweredRun {
  Block body;
  /// Set by the block once. Null if no border could apply.
  Var is_interior;
  /// Conditions on the row and the first column, each at least 0, under which none does.
  std::vector<Linear> inside;
};

/// The step's row and `first`, the index of the run's first column, are declared. For the output
/// and for terms, that point is known to be in the domain.
LoweredRun lower_run(const ThreadPoint &point, const Expr &value, const Var &first);

}  // namespace sluice
