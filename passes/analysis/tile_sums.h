// Reductions across the columns of a tile, which neighbouring lanes of a vector can share.
#pragma once

#include "ir/linear.h"

namespace sluice {

/// Whether the range is a power of two of columns from 0, which the reduction may take in any
/// order.
bool is_across_lanes(const Expr &reduction, const ReductionRange &range);
/// The first column of the tile that has `column`.
Expr tile_start(const Var &column, int64_t width);
/// `term` with `column` for each `start` + `offset`, and `alone` for any other use of `offset`.
Expr at_column(const Expr &term, const Linear &start, const Var &offset, const Expr &column,
               const Expr &alone);

}  // namespace sluice
