// A row that is read again stays in its threads' registers, where it fits.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// `counters` are those of the kernel's loops along one row, in order. What a later loop would load
/// or compute again it takes from the first, if each thread has few enough runs.
void keep_rows(KernelBuilder &builder, const std::vector<Var> &counters);

}  // namespace sluice
