// Seeded random pipelines with loops, branches, partial assignments, scatters and host calls.
#pragma once

#include <cstdint>
#include <string>

namespace sluice::testing {

/// It imports "host.h" from tests/programs. Its results are exact on every target.
std::string random_statements(uint64_t seed);

}  // namespace sluice::testing
