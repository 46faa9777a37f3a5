// Seeded random pipelines with generic and recursive callees, functions with statements, tuples,
// filters and lists.
#pragma once

#include <cstdint>
#include <string>

namespace sluice::testing {

/// Its results are exact on every target.
std::string random_abstractions(uint64_t seed);

}  // namespace sluice::testing
