// A recurrence with a long reduction in each step has a block for each point. Its threads share the
// reductions, and all do the rest alike, but for the stores.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// Marks the reductions that suit this, and returns whether there are any.
bool share_reductions_in_steps(const Program &program, Group &group);
bool has_shared_reductions(const Group &group);
void lower_shared_steps(KernelBuilder &builder);

}  // namespace sluice
