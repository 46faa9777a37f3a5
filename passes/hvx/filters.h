// A scatter whose points must pass a test. Vectors make the test, and scalar code does the rest for
// the points that pass.
#pragma once

#include "passes/hvx/row_loop.h"

namespace sluice::hvx {

/// The test, with the Lets that come before it, or null if the group has none that suits.
Expr filter_of(const KernelBuilder &builder);

/// Appends the loops for one row of the step.
void lower_filtered_row(Workspace &workspace, const Step &step, RowLoop &loop, Block &pass);

}  // namespace sluice::hvx
