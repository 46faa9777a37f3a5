// What a loop of look-ups would work out alike in every row is worked out once for the strip.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// `rows` is the loop down a strip that ends at the column `right`. Returns what must go before it.
Block take_column_tables(KernelBuilder &builder, For &rows, const Expr &right);

}  // namespace sluice::cpu
