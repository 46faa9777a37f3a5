// Seeded chains of windows, searches and choices, which `c` rearranges most.
#pragma once

#include <cstdint>
#include <string>

namespace sluice::testing {

/// Integers only, so every target must match exactly.
std::string random_windows(uint64_t seed);

}  // namespace sluice::testing
