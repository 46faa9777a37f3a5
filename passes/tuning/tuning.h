// The constants that every target has a value of. Each target's table is beside this file.
#pragma once

#include "ir/target.h"

namespace sluice {

/// Work is counted in simple operations; docs/fusion.md has the model.
struct Tuning {
  /// A kernel's tile as it starts, and how far it may narrow to fit fast memory.
  int64_t tile_height;
  int64_t tile_width;
  int64_t least_tile_width;
  /// Where a schedule tiles a third axis and gives no extents: that axis's, and the rows'.
  int64_t tile_depth = 32;
  int64_t rows_of_deep_tile = 8;
  /// The rows of a tile that marches within each iteration of a reduction.
  int64_t rows_in_reduction = 32;

  double launch_work;
  /// A value's way to memory and back.
  double memory_work = 16;
  double memory_work_per_byte;
  /// A store to fast memory, and the loop or barrier that goes with it.
  double staging_work;
  /// How many points share a value that is computed outside a step's inner loop.
  double points_sharing;
  /// Applying an inlined stage's border, at each read.
  double border_work = 0;
  /// Widening a byte that is read.
  double widening_work = 0;
  /// How much more work is in a loop that look-ups keep from being vectorised.
  double look_up_penalty = 1;

  /// A reduction of no more terms is written out.
  double most_unrolled_terms;
  /// Inlining stops before a kernel has more copies of a stage's loops.
  size_t most_inlined_loops = SIZE_MAX;
};

const Tuning &tuning_of(const Target &target);

}  // namespace sluice
