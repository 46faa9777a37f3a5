// Sums that slide down the columns.
#pragma once

#include "ir/nest.h"

namespace sluice::cpu {

/// Whether its value chooses between the sum that follows from the row above, and the whole sum.
bool is_sliding_sum(const Step &step);

}  // namespace sluice::cpu
