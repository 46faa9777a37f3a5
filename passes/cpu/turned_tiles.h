// A read down a column would be gathered one element at a time. Its tile is transposed first.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// The step's value, with such reads taken along the rows of copies. `before` gets the statements
/// that make those, which go before the loop down the tile.
Expr with_turned_tiles(KernelBuilder &builder, const Step &step, Block &before);

}  // namespace sluice::cpu
