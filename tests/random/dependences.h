// Seeded programs in which one statement waits on another's values: scatters at indices that are
// read, reductions that feed recurrences, loops of several assignments, calls with borders, and
// imported C that indexes in C's ways.
#pragma once

#include <cstdint>
#include <string>

namespace sluice::testing {

std::string random_dependences(uint64_t seed);

}  // namespace sluice::testing
