// Where a loop looks up several rows at one column and combines them, as a resize does, the rows
// can be combined first, in vectors. That leaves one look-up.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// `loop` reads each of `tables` at `place`, and the last statement of `before` fills them. Returns
/// what takes the loop's place.
Statement with_rows_combined(KernelBuilder &builder, For loop, const std::vector<Var> &tables,
                             const Expr &place, Block &before);

}  // namespace sluice::cpu
