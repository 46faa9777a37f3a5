// The loops over the blocks of registers of a row, or of a whole tile.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// How many columns a block has, as a named constant.
Expr block_columns(KernelBuilder &builder, const Step &step);
/// The blocks from column `start` up to `end`, a whole number of them. If they have several rows,
/// they go down the whole tile.
Block lower_blocks(KernelBuilder &builder, const Step &step, const Expr &value,
                   const Rewriter &locate, const Expr &start, const Expr &end);

/// The same for fewer columns than a block has.
If lower_narrow_block(KernelBuilder &builder, const Step &step, const Expr &value,
                      const Rewriter &locate, const Expr &start, const Expr &end);

/// Whether a row's last block goes back over some columns, so that none are left for scalar code.
bool last_block_overlaps(const KernelBuilder &builder, const Step &step);

}  // namespace sluice::cpu
