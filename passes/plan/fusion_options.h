// What it would cost to compute a stage inside a kernel that reads it.
#pragma once

#include "passes/plan/staging.h"

namespace sluice {

struct FusionOption {
  size_t group = 0;
  double cost = 0;
  /// What the same reads would cost if the stage were in memory.
  double load_cost = 0;
  /// At most one of these; with neither, it is inlined.
  std::optional<Step> staged;
  std::optional<RowStage> for_rows;
  /// Whether a CPU computes it once before each row.
  bool is_for_each_row = false;
  /// Whether it is taken only if the schedule says so, or memory cannot hold the stage.
  bool is_last_resort = false;
  std::string reason;
  /// What to say if this is too costly.
  Obstacle obstacle;
};

/// The cheapest way, or the one that the schedule asks for.
FusionOption option_in(const Program &program, const Group &group, ArrayId id,
                       const std::vector<Use> &uses, const Target &target,
                       const Schedule &schedule);

/// Nothing if fusing everywhere is cheaper than memory, or is possible and `is_forced`.
std::optional<Obstacle> obstacle_to_fusing(const Program &program, const Array &stage,
                                           const std::vector<FusionOption> &options,
                                           const Target &target, bool is_forced);

/// Rounds the stage's products, if `options` would compute it more than once at a point.
void round_repeated_products(Program &program, const Plan &plan, ArrayId stage,
                             const std::vector<FusionOption> &options);

}  // namespace sluice
