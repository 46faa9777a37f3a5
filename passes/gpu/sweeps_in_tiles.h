// Where each thread would step along a row of memory, a block takes a piece of its rows at a time
// through shared memory, so that a warp's accesses are contiguous.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// How many iterations of the group's sweeps a tile can hold, or 0 if they do not suit tiles.
int64_t steps_in_tile(const Program &program, const Group &group);
void lower_sweeps_in_tiles(KernelBuilder &builder);

}  // namespace sluice
