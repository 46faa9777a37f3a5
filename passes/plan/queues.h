// Where a GPU marches with a stencil that is a star, only one slice is read around the point. The
// others are read straight along the march, so each thread can keep its own points of them.
#pragma once

#include "passes/analysis/footprint.h"

namespace sluice {

/// What takes the place of a ring in shared memory.
struct QueueAndSlice {
  Step queue;
  /// Nothing if no read goes around the point.
  std::optional<Step> slice;

  [[nodiscard]] bool is_in_queue(const Step &reader, const Exprs &indices) const;
};

/// `ring` covers `uses`, which are of elements of that size.
std::optional<QueueAndSlice> split_star(const Group &group, const Step &ring,
                                        const std::vector<Use> &uses, int element_bytes);

}  // namespace sluice
