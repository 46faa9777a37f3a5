// Seeded random calls at awkward sizes.
#pragma once

#include "driver/call.h"

namespace sluice {

/// Every call passes the pipeline's entry checks. Throws InputError if no such call is found.
std::vector<Call> sample_calls(const Pipeline &pipeline, const Sizes &fixed, uint64_t seed,
                               const EntryValues &fixed_scalars = {});

}  // namespace sluice
