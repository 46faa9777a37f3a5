// A copy that only gives an array a border, as a callee's parameter does, is seldom needed.
#pragma once

#include <map>

#include "ir/program.h"

namespace sluice {

/// Has the readers of such copies read the arrays themselves, which take the borders if that
/// changes no other read. A copy with one of the `kept` names stays. Returns what each copy has
/// given way to.
std::map<ArrayId, ArrayId> forward_borders(Program &program, Pipeline &pipeline,
                                           const std::vector<ArrayName> &kept);

}  // namespace sluice
