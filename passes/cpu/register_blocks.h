// A reduction whose terms lie along rows goes outside a block of points, whose totals stay in
// registers. Rows that read the same elements share a block.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// The Reduce node in `value` that suits a block, or null.
Expr blocked_reduction(const Step &step, const Expr &value);
/// How many rows each of the kernel's blocks has.
int64_t block_rows(const Group &group);
/// How many columns, as a named constant.
Expr block_columns(KernelBuilder &builder, const Step &step);

/// The blocks from column `start` up to `end`, a whole number of them. They go down to `bottom` if
/// that is given, and otherwise keep to the current row.
Block lower_blocks(KernelBuilder &builder, const Step &step, const Expr &value,
                   const Rewriter &locate, const Expr &start, const Expr &end, const Expr &bottom);

}  // namespace sluice::cpu
