// Kernels whose blocks go along whole rows, and whose threads share each row's reductions.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// The kernel and, on `opencl`, if rows may be too few and too long for one block each, a second
/// that finishes what several blocks began.
std::vector<Kernel> lower_rows(KernelBuilder &builder);

}  // namespace sluice
