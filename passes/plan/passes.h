// Passes that make or refine a plan, on any target. passes/phases.cpp gives their order.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// Groups stages into kernels. Each pipeline moves from the program to `planned.pipelines`.
void fuse_stages(Planned &planned, const Target &target);
/// Gives the steps of a kernel the origin that its result has in memory.
void rebase_steps(Planned &planned, const Target &target);
/// Has the kernel of a scalar's terms combine them, and go on to the scalars that follow.
void fold_totals(Planned &planned, const Target &target);
/// Gives the factors of each contraction's terms their tiles in shared memory.
void stage_operands(Planned &planned, const Target &target);
/// Throws InputError for a loop that the schedule puts around a tile, and that is not there.
void check_reduction_loops(Planned &planned, const Target &target);
/// Copies inputs to fast memory where that pays.
void stage_inputs(Planned &planned, const Target &target);
/// Turns reads of arrays in memory into loads, with their borders spelled out.
void expose_borders(Planned &planned, const Target &target);
/// Puts each kernel's steps in the order in which they run, and settles their memory.
void place_steps(Planned &planned, const Target &target);
void estimate_traffic(Planned &planned, const Target &target);
/// Gives a reason wherever one kernel follows another and none has been given.
void explain_boundaries(Planned &planned, const Target &target);

}  // namespace sluice
