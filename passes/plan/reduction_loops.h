// A reduction over planes can go around a whole tile, one plane in each round. Each plane can then
// be staged, in fast memory that does not grow with their number.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// Gives the group rounds if its output has a reduction that gains from them, or is scheduled to.
void form_rounds(Program &program, Group &group, const Target &target);

}  // namespace sluice
