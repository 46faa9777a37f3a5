// A long reduction in scalar code, with vectors along the reduction itself.
#pragma once

#include "passes/hvx/workspace.h"

namespace sluice::hvx {

/// Appends the loops for a Reduce node of one range, and returns its value. Throws Obstacle.
Expr vector_total(Workspace &workspace, const Expr &reduction, ArrayId stage, Block &block);
/// The same for the loop of a recurrence that is a running total along a row.
void vector_scan(Workspace &workspace, const Expr &steps, Block &block);

}  // namespace sluice::hvx
