// A recurrence that only combines each term with the value before it is a scan. The threads of a
// block can share one.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// Whether the group's kernel is such a scan, of integers, whose order then changes nothing.
bool is_scan(const Program &program, const Group &group);
/// A block for each line.
void lower_scan(KernelBuilder &builder);

}  // namespace sluice
