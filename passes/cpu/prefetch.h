// A kernel that goes along a row several times leaves memory idle on all but the first.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// Asks for `count` columns from `first` of what `term` will read in the next row, and of what this
/// row will write. The term is that of a reduction over `range`.
Block prefetches(const KernelBuilder &builder, const Expr &term, const ReductionRange &range,
                 const Expr &first, const Expr &count);

}  // namespace sluice::cpu
