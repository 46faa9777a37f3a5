// A C compiler may not reorder a reduction of floats, so one along a row gets a total for each
// lane.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// A ReductionLowering. `is_cached` says that an earlier loop has read the row.
Expr reduce_in_lanes(KernelBuilder &builder, const Expr &reduction, bool is_cached, Block &block);

}  // namespace sluice::cpu
