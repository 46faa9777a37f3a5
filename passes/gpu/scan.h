// A recurrence that only combines each term with the value before it is a scan. Threads can share
// one, if it is of integers or stands for a reduction.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

struct Scan {
  Expr loop;
  Expr store;
  Reduction reduction = Reduction::Sum;
  /// With the Lets of the loop's body around it.
  Expr term;
  /// The Previous node, which has the value before the first.
  Expr previous;
  /// Whether neighbouring lines, and not neighbouring terms, are side by side in memory.
  bool runs_down = false;
};

std::optional<Scan> scan_of(const Program &program, const Group &group);

/// If lines may be too few and too long for one block each, a first kernel finds the total of each
/// segment.
std::vector<Kernel> lower_scan(KernelBuilder &builder, const Scan &scan);

}  // namespace sluice
