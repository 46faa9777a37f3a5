// Each thread has a part of its row's totals. These put the parts together.
#pragma once

#include "passes/gpu/lower_step.h"

namespace sluice {

/// Leaves every thread of a row with the row's totals. The order is fixed, so floats repeat
/// exactly.
void combine_lanes(KernelBuilder &builder, const Combiner &totals, const Lanes &lanes);

}  // namespace sluice
