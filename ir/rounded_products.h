// A C compiler may fuse a multiplication into an addition, and chooses anew at each place. So that
// a stage has one value at a point, its products are rounded wherever it could choose twice.
#pragma once

#include "ir/kernel.h"
#include "passes/plan/fusion_options.h"

namespace sluice {

/// Rounds each product of the stage that an addition could take, in the functions that it calls
/// too. `is_value_added` says whether a reader may add the stage's own value.
void round_products(Program &program, ArrayId stage, bool is_value_added = true);
/// The same before the stage is fused, if `options` would compute it more than once at a point.
void round_repeated_products(Program &program, const Plan &plan, ArrayId stage,
                             const std::vector<FusionOption> &options);

/// Rounds each product that has a name and several uses. nvcc would fuse it into some of them.
void round_shared_products(const Program &program, Block &body);

}  // namespace sluice
