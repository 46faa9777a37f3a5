// A contraction is a reduction whose terms are made of values that neighbouring points share, as a
// matrix product's are: one factor is the same along a row, and the other down a column.
#pragma once

#include "ir/program.h"

namespace sluice {

struct Contraction {
  /// The axis whose points go down a tile. The last axis goes across it.
  size_t row = 0;
  /// The range of the reduction of which a tile holds several values.
  size_t range = 0;
  /// If a factor is instead a window, which slides along the row with that range: the range with
  /// which it slides down.
  std::optional<size_t> window_range;
};

/// Where a contraction must have many terms. A shared tile holds a part of one range, and a block
/// of registers lasts through all of them.
enum class Terms : uint8_t { InOneRange, InAll };

/// For a Reduce node that is computed at each of `point`, over a domain of these extents.
std::optional<Contraction> contraction_in(const Program &program, const Expr &reduction,
                                          const std::vector<Var> &point, const Exprs &extents,
                                          Terms terms = Terms::InOneRange);

/// Whether `e` uses the two variables only by way of their sum.
bool uses_only_sum(const Expr &e, const Var &a, const Var &b);

}  // namespace sluice
