// A running total along a row, a vector at a time.
#pragma once

#include "passes/analysis/running_totals.h"
#include "passes/hvx/row_loop.h"

namespace sluice::hvx {

/// The running total in a loop's `body`, if it goes along a row and there are instructions for it.
std::optional<RunningTotal> row_scan_in(const Array &array, ArrayId own, const Expr &body,
                                        const ReductionRange &steps);

/// Appends the loop for the run that `frame` describes, of such a loop of the group's recurrence.
void scan_run(Workspace &workspace, const Expr &steps, Frame frame, Block &block);

}  // namespace sluice::hvx
