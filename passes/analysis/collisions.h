// Whether an array can be written in place while it is read.
#pragma once

#include "ir/program.h"

namespace sluice {

/// The element that each point of a loop nest writes.
struct Writes {
  Exprs target;
  /// What tells one point from another.
  std::vector<Var> vars;
  /// The values that they take, outermost first, as far as those are known.
  std::vector<ReductionRange> ranges;

  /// Whether no other point writes the element that a point reads at `indices`, whatever the
  /// indices that are the same for all points.
  [[nodiscard]] bool are_own(const Exprs &indices) const;
  /// Whether a point may read, by `read`, an element that another point writes.
  [[nodiscard]] bool collide_with(const Program &program, const Expr &read) const;
};

/// The indices of a Store or a Scatter.
inline Exprs target_of(const Expr &store) { return {store->args.begin(), store->args.end() - 1}; }

/// The value of a range's variable at its `position`th step.
Expr value_at(const ReductionRange &range, const Expr &position);

/// A loop's counter, in terms of one that runs forward over the same range.
Expr counter_at(const Loop &loop, const Expr &forward);

}  // namespace sluice
