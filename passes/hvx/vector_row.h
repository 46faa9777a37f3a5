// A step's loop along one row, 128 columns at a time.
#pragma once

#include "passes/row_pointers.h"

namespace sluice {

/// Why `group`, with its inputs in line buffers, cannot be vector code. Empty if it can.
std::string obstacle_to_vectors(const Program &program, const Group &group);

/// The loop that computes `value` for the columns from `start` up to `end`.
Statement vector_loop(const KernelBuilder &builder, const Step &step, const Expr &value,
                      RowPointers &pointers, const Expr &start, const Expr &end);
/// The call that does a copying step's work there, or null if its elements are not side by side.
Expr vector_copy(const KernelBuilder &builder, const Step &step, const Expr &value,
                 RowPointers &pointers, const Expr &start, const Expr &end);

}  // namespace sluice
