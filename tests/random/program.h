// Seeded random pipelines whose results are exact on every target.
#pragma once

#include <cstdint>
#include <string>

namespace sluice::testing {

/// An even seed keeps to what HVX has vector code for.
std::string random_program(uint64_t seed);

}  // namespace sluice::testing
