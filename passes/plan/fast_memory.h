// How much shared memory, or how many bytes of line buffers, a kernel's staged steps take.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// Memory that holds the tiles of one step after another.
struct Pool {
  Type storage = Type::I32;
  int64_t bytes = 0;
  std::vector<const Step *> steps;
};

/// The rows of a line buffer, which for a ring is a power of two so that a mask finds each.
int64_t ring_rows(const Step &step);
/// The elements that a row of `step` takes in fast memory beyond the tile's width.
int64_t row_padding(const Step &step, const Target &target);
int64_t staged_bytes(const Step &step, Type storage, const Target &target, int64_t tile_height,
                     int64_t tile_width);
std::vector<Pool> pools_of(const Program &program, const Group &group, const Target &target);
int64_t fast_bytes_of(const Program &program, const Group &group, const Target &target);
/// The most that the group may take.
int64_t most_fast_bytes(const Group &group, const Target &target);
/// Whether `group` fits the target's fast memory at its smallest tile with `step` added.
bool has_room_for(const Program &program, const Group &group, const Step &step, Type storage,
                  const Target &target);

}  // namespace sluice
