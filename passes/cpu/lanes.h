// A reduction along a row with a total for each lane, which are then combined.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// A ReductionLowering, for the reductions that the plan puts in lanes.
Exprs reduce_in_lanes(KernelBuilder &builder, const Exprs &siblings, Block &block);

}  // namespace sluice::cpu
