// On a GPU, a reduction to a scalar can be a stage of terms, which shares a kernel with the other
// stages of its shape. That kernel then combines the terms, and never stores them.
#pragma once

#include "ir/program.h"
#include "ir/target.h"

namespace sluice {

/// The stages beside which the terms might be computed.
struct Neighbours {
  /// The shapes of those that are whole arrays.
  std::vector<Exprs> shapes;
  /// Whether any reduces rows, which its kernel can add up on the way.
  bool have_rows = false;
};
Neighbours neighbours_of(const Program &program, const Body &body, ArrayId scalar);

/// Defines the terms and the total of a Reduce node in `before`, and returns the total. Nothing if
/// rows of partial results suit it better.
std::optional<ArrayId> add_grand_total(Program &program, const Array &scalar, const Expr &reduction,
                                       const Neighbours &neighbours, const Target &target,
                                       Body &before);

}  // namespace sluice
