// A C compiler may not reorder a reduction of floats, so one along a row gets a total for each
// lane.
#pragma once

#include "passes/kernel_builder.h"

namespace sluice::cpu {

/// A ReductionLowering.
Expr reduce_in_lanes(KernelBuilder &builder, const Expr &reduction, Block &block);

}  // namespace sluice::cpu
