// Recurrences on a GPU that are more than a thread stepping along each line.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// Whether the group's threads would each step along a row of memory, and can instead take the rows
/// through shared memory.
bool steps_across_rows(const Program &program, const Group &group);
void lower_across_rows(KernelBuilder &builder);

}  // namespace sluice
