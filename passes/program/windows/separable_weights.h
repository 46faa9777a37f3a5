// Weights that are a column's times a row's, as those of a binomial filter are.
#pragma once

#include "ir/program.h"

namespace sluice {

/// A term as the product of two parts.
struct SeparatedTerm {
  /// Depends on the stage's index and the range's variable only through their sum.
  Expr sliding;
  /// Depends on that variable alone. It may be null.
  Expr weight;
};

/// For a sum of integers over two constant ranges, of which `across` moves along the stage's axis.
/// It may add two tables to the program.
std::optional<SeparatedTerm> separate_weights(Program &program, const Array &stage, size_t axis,
                                              const Expr &sum, const ReductionRange &across);

}  // namespace sluice
