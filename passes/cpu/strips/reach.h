// Which elements of an array a kernel reads, in terms of the kernel's own points.
#pragma once

#include "ir/linear.h"
#include "ir/nest.h"

namespace sluice::cpu {

/// An index from `(factor * p + lo) / divisor` to `(factor * p + hi) / divisor`, both rounded down,
/// where p is the kernel's position on the axis `along`, which may be a reduction's. With no
/// factor, p plays no part.
struct Reach {
  size_t along = 0;
  int64_t factor = 0;
  int64_t divisor = 1;
  Linear lo;
  Linear hi;
};

/// For each read of `array` by the group, one for each index, once the border has moved it.
std::vector<std::vector<Reach>> reaches_of(const Program &program, const Group &group,
                                           ArrayId array);

}  // namespace sluice::cpu
