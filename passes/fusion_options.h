// What it would cost to compute a stage inside the kernels that read it.
#pragma once

#include "passes/footprint.h"

namespace sluice {

/// The cheapest way inside one kernel.
struct FusionOption {
  size_t group = 0;
  std::optional<Step> staged;
  double cost = 0;
  /// The cost of its reads, were the stage in memory.
  double load_cost = 0;
  std::string reason;
  std::string obstacle;
};

FusionOption option_in(const Program &program, const Group &group, const Array &stage,
                       const std::vector<Use> &uses, const Target &target);

/// Empty if taking all of `options` costs less than memory.
std::string obstacle_to_fusing(const Program &program, const Array &stage,
                               const std::vector<FusionOption> &options);

}  // namespace sluice
