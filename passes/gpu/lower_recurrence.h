// Recurrences on a GPU: a thread steps along each line, with its latest values in registers.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// Like flatten, for the value of a recurrence's step.
void flatten_recurrence(const Program &program, const Expr &value, Block &block);

/// Whether the group's threads would each step along a row of memory, and can instead take the rows
/// through shared memory.
bool steps_across_rows(const Program &program, const Group &group);
void lower_across_rows(KernelBuilder &builder);

}  // namespace sluice
