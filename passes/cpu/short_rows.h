// Rows may be as short as a pixel's channels, and each read the same weights. A vector of columns
// then goes down the whole tile, so that its weights stay in registers.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// The code for that, which goes before `rows`, the loop down the tile. That loop then skips the
/// rows which it has done. Empty if the step does not suit.
Block take_short_rows(KernelBuilder &builder, const Step &step, For &rows);

}  // namespace sluice::cpu
