// Seeded random pipelines of products, scans, sweeps, volumes and loops that test a total.
#pragma once

#include <cstdint>
#include <string>

namespace sluice::testing {

std::string random_solvers(uint64_t seed);

}  // namespace sluice::testing
