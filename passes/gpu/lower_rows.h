// Kernels whose blocks go along whole rows, and whose threads share each row's reductions.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// sl_segments() never splits a block's rows if they have fewer points than this.
constexpr int64_t least_points_to_split = 1 << 17;

/// The kernel and, if rows may be too few and too long for one block each, a second that finishes
/// what several blocks began.
std::vector<Kernel> lower_rows(KernelBuilder &builder);

}  // namespace sluice
