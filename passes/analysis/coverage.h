// Whether some parts of an array together hold another.
#pragma once

#include "passes/analysis/symbolic.h"

namespace sluice {

/// Every `step`th integer from `start` up to `end`.
struct Stride {
  Linear start;
  Linear end;
  int64_t step = 1;
};
using Part = std::vector<Stride>;

/// Whether each element of `wanted`, which has no gaps, is in one of `parts`. False if in doubt.
bool is_covered(const Part &wanted, const std::vector<Part> &parts, const Prover &prover);

}  // namespace sluice
