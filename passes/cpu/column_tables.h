// What a loop of look-ups would work out alike in every row is worked out once for the tile.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// `rows` is the loop down the tile. Returns what must go before it.
Block take_column_tables(KernelBuilder &builder, For &rows);

}  // namespace sluice::cpu
