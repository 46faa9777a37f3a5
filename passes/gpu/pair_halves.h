// A sum, difference or product of two halves, rounded to a half, has the same bits whether or not
// it goes through f32. CUDA can then compute two at once.
#pragma once

#include "ir/kernel.h"

namespace sluice {

/// Takes such operations out of `each`, the body of a loop over a run of `run` points, and returns
/// the calls that make them after the loop. Arrays for their operands are declared in `before`.
Block pair_halves(Block &each, Block &before, int64_t run);

}  // namespace sluice
