// One row of a step: a loop to vectorise where no border applies, and another for the rest.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// `value` may also use `counters`, those of the loops around the row. If the step's blocks have
/// several rows, this is all of the tile's rows.
void lower_row(KernelBuilder &builder, const Step &step, const Expr &value, Block &block,
               const std::vector<Var> &counters);
/// The row that the first step is at, of steps that share their loop.
void lower_joint_row(KernelBuilder &builder, std::span<const Step> steps, Block &block);

}  // namespace sluice::cpu
