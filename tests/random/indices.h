// Seeded programs whose arrays differ in shape, and are read and written at awkward indices.
#pragma once

#include <cstdint>
#include <string>

namespace sluice::testing {

std::string random_indices(uint64_t seed);

}  // namespace sluice::testing
