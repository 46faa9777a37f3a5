// Seeded programs that mix the shapes of kernel, and schedules for them.
#pragma once

#include <cstdint>
#include <string>

namespace sluice::testing {

/// Integers only, so every target must match exactly.
std::string random_shapes(uint64_t seed);
/// A few lines about the stages of `random_shapes(seed)`. Some cannot be honoured.
std::string random_schedule(uint64_t seed, uint64_t variant);

}  // namespace sluice::testing
