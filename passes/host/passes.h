// What the host does between kernels: buffers, their lifetimes, and copies. passes/phases.cpp gives
// the order.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// Gives arrays their buffers: shared where that is safe, swapped or copied where it is not.
void assign_buffers(Planned &planned, const Target &target);
/// Settles which sides each buffer is on, when a temporary is readied, and whose memory it reuses.
void acquire_buffers(Planned &planned, const Target &target);
/// Says before each kernel and host call what must be current on its side, and what it overwrites.
void request_transfers(Planned &planned, const Target &target);
/// Where the device makes a loop's test, has the rounds that the host launches after the last do
/// nothing, and undoes their swaps.
void skip_late_rounds(Planned &planned, const Target &target);
void hoist_transfers(Planned &planned, const Target &target);
void prune_transfers(Planned &planned, const Target &target);
void list_copies(Planned &planned, const Target &target);
void turn_loops_forward(Planned &planned, const Target &target);
void name_extents(Planned &planned, const Target &target);
/// Empties the totals that a kernel adds to atomically, just before it.
void clear_atomic_totals(Planned &planned, const Target &target);
/// Marks `n + 1` as exact in a loop that goes on only while `n` is below something.
void mark_bounded_counters(Planned &planned, const Target &target);
void tidy_host_code(Planned &planned, const Target &target);

}  // namespace sluice
