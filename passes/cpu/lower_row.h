// One row of a step: a loop to vectorise where no border applies, and another for the rest.
#pragma once

#include "passes/cpu/joint_steps.h"
#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// The place of a strip, past its last row and column. `bottom` is null if it has no rows.
struct StripEnd {
  Expr bottom;
  Expr right;
};

/// `value` may also use `counters`, those of the loops around the row.
void lower_row(KernelBuilder &builder, const Step &step, const Expr &value, const StripEnd &strip,
               Block &block, const std::vector<Var> &counters = {});
/// The row that the first step is at.
void lower_joint_row(KernelBuilder &builder, const JointSteps &steps, const StripEnd &strip,
                     Block &block);
/// All of the strip's rows at once, for a kernel whose blocks have several.
void lower_rows_in_blocks(KernelBuilder &builder, const StripEnd &strip, Block &block);

}  // namespace sluice::cpu
