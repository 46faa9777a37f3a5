// Seeded programs of floats of every width, which --strict-fp makes exact.
#pragma once

#include <cstdint>
#include <string>

namespace sluice::testing {

std::string random_floats(uint64_t seed);

}  // namespace sluice::testing
