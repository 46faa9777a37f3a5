// What `cuda` and `opencl` add to planning and lowering.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// Settles each kernel's tile, its threads, and how they share the points of each step.
void plan_blocks(Planned &planned, const Target &target);
/// Gives each kernel what its bound is worked out from.
void estimate_efforts(Planned &planned, const Target &target);
/// Notes the work that is left to one thread, or to the host inside a loop.
void find_serial_work(Planned &planned, const Target &target);

/// A tile for each block of threads. A second kernel may finish what the first begins.
std::vector<Kernel> lower_to_blocks(KernelBuilder &builder);
/// Marks the loops whose length only the run knows, but is small.
void keep_short_loops_rolled(Module &module, const Target &target);
/// Keeps NVIDIA's assembler from losing the sign of a minimum's or a maximum's operand.
void hide_negations(Module &module, const Target &target);

}  // namespace sluice
