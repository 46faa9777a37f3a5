// A reduction's loop can go around a whole tile, whose totals are then a step of their own. What
// each iteration reads can be staged, in fast memory that does not grow with the number of
// iterations.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// Does so for the reductions in the group's output that gain from it, or are scheduled to.
void move_reductions_out(Program &program, const Schedule &schedule, Group &group,
                         const Target &target);

}  // namespace sluice
