// On a GPU, a long reduction along rows becomes one more axis of its kernel. The threads of a block
// share it, and whatever else has that shape can be computed on the way.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// The extent of the axis that the stage's first such reduction would become, or null.
Expr row_length_of(const Program &program, const Array &stage);

/// Gives a group a step after each row, as yet with no output.
void add_finish(Group &group);

/// Turns the reductions of the group's last step into totals, where that suits them.
void share_rows(const Program &program, Group &group);

}  // namespace sluice
