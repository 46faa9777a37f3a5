// In a loop over cells of columns, a read such as `basis[x % 8, i]` is the same in every cell.
#pragma once

#include "passes/lower/row_pointers.h"

namespace sluice::cpu {

/// `value`, with each such read that goes across an array's rows taken from a small array instead,
/// where it is one vector. `block` gets the statements that fill those in.
Expr with_lane_tables(const Program &program, const Expr &value, const Var &lane,
                      Invariants invariants, RowPointers &pointers, Block &block);

/// `value`, with small arrays of masks and factors in place of its shifts by the lane, which AVX2
/// lacks for bytes and shorts. Their elements are no narrower than the loop's results, or a vector
/// of them would have more lanes than a cell.
Expr without_lane_shifts(const Program &program, const Expr &value, const Var &lane,
                         int result_bytes, Block &block);

}  // namespace sluice::cpu
