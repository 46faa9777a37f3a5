// A kernel's tile, with a vector loop along each row of each step.
#pragma once

#include "passes/hvx/workspace.h"

namespace sluice::hvx {

/// Throws Obstacle or NeedsByteLanes if the plan's lanes will not do.
Kernel lower_in_vectors(Workspace &workspace);

/// Hears of a reduction that the plan puts in lanes, and of what prevents that, if anything.
using TotalReport = std::function<void(const Expr &reduction, const Obstacle *)>;
/// Scalar code, apart from such reductions.
Kernel lower_in_scalars(Workspace &workspace, const TotalReport &report);

}  // namespace sluice::hvx
