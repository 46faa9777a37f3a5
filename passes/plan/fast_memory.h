// How much shared memory, or how many bytes of line buffers, a kernel's staged steps take.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// How many slices the step's ring needs, or 0 if it holds the whole tile.
int64_t ring_slices(const Group &group, const Step &step, const Target &target);
/// The elements that a row of `step` takes in fast memory beyond the tile's width.
int64_t row_padding(const Group &group, const Step &step, const Target &target);
/// Has each of a GPU's tiles take the memory of one that is no longer read, if they are large.
void pool_tiles(const Program &program, Group &group, const Target &target);
int64_t fast_bytes_of(const Program &program, const Group &group, const Target &target);
/// The most that the group may take.
int64_t most_fast_bytes(const Group &group, const Target &target);
/// Whether `group` fits the target's fast memory at its smallest tile with `step` added.
bool has_room_for(const Program &program, const Group &group, const Step &step, Type storage,
                  const Target &target);

/// For a CPU: narrows the tile until its line buffers fit, and lays those out. Throws InputError
/// if the schedule has left no room.
void fit_line_buffers(const Program &program, Group &group, const Target &target);

}  // namespace sluice
