// The loops over the blocks of registers of a row, or of a whole tile.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// Clang reorders a sum such as `x + i - left`, and then fears that it may wrap. Its test for that
/// keeps the totals in memory. So the lane is added last, in 64 bits.
Expr with_lane_last(const Expr &e, const Var &column, const Expr &first, const Var &lane);

/// How many columns a block has, as a named constant.
Expr block_columns(KernelBuilder &builder, const Step &step);
/// The blocks from column `start` up to `end`, a whole number of them. If they have several rows,
/// they go down the whole tile.
Block lower_blocks(KernelBuilder &builder, const Step &step, const Expr &value,
                   const Rewriter &locate, const Expr &start, const Expr &end);

/// The same for fewer columns than a block has.
If lower_narrow_block(KernelBuilder &builder, const Step &step, const Expr &value,
                      const Rewriter &locate, const Expr &start, const Expr &end);

/// Whether a block takes all the channels of its pixels at once, and the test of whether the
/// arrays that `value` reads allow that.
bool has_blocks_of_pixels(const Step &step);
Expr pixels_are_packed(const KernelBuilder &builder, const Step &step, const Expr &value);

/// Whether a point may be computed twice. A row's last block or vector then goes back over some
/// columns, so that none are left for scalar code.
bool may_repeat_points(const KernelBuilder &builder, const Step &step);

}  // namespace sluice::cpu
