// The runs of a window in memory are one array, which a loop fills.
#pragma once

#include "passes/gpu/runs.h"
#include "passes/lower/kernel_builder.h"

namespace sluice {

struct RunGrid {
  /// One for each axis of the array along which the runs differ. Each counts from 0.
  std::vector<Var> counters;
  /// The run at those.
  MemoryRun run;
  /// Each run's value, and the counters' values there.
  std::vector<std::pair<Expr, Exprs>> members;
};

/// The grid that `value` makes with others of `all`, which are runs' values too. Nothing if they
/// are few, or are not evenly spaced.
std::optional<RunGrid> grid_of_runs(const KernelBuilder &builder, const Step &step,
                                    const Exprs &all, const Expr &value);

}  // namespace sluice
