// Chooses how a GPU runs the loops of a recurrence.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// Returns whether all of a block's threads then share the steps, which settles its tile.
bool plan_recurrence(const Program &program, const Schedule &schedule, Group &group,
                     const Target &target);

}  // namespace sluice
