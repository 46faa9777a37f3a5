// Where a contraction's operand lies along a row of memory, each thread loads runs of it as
// vectors. It asks for all of its runs before it stores any, so that their loads are in flight
// together.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// How many neighbours along the step's innermost loop a thread can load at once.
int64_t operand_run(const Program &program, const Plan &plan, const Group &group, const Step &step);
/// Appends the loads to `block`, and returns the stores to shared memory.
Statement load_operand_in_runs(KernelBuilder &builder, const Step &step, const Expr &value,
                               Block &block);

}  // namespace sluice
