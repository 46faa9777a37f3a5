// A GPU gives each thread of a contraction a block of points, whose totals stay in registers. The
// reduction goes around the tile, and shared memory holds the factors of a few terms at a time.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// If the group's output has contractions, chooses its axes and its tile for them, and marks their
/// loops to go around that.
void arrange_contractions(const Program &program, const Schedule &schedule, Group &group);

struct BlockShape {
  int64_t rows = 1;
  int64_t columns = 1;
};
/// The points that one thread takes of the group's tile.
BlockShape block_for(const Group &group);

}  // namespace sluice
