// How terms fold into running values. Reductions, argmin, scatters and scans all use this.
#pragma once

#include "ir/expr.h"

namespace sluice {

/// Any number of running values, and an associative step that takes a term into each.
struct Combiner {
  /// What one term goes into.
  struct Part {
    Reduction reduction = Reduction::Sum;
    Var total;
    /// For argmin and argmax, whose total is a position: the best term so far.
    Var best;
    /// Where threads share its loop: the variable that the source has for that.
    Var counter;
    /// Whether it is a sum of f32 that is long enough to drift.
    bool is_long = false;
    /// Whether it is a sum of integers that cannot wrap.
    bool is_exact = false;

    /// `own` with `term` taken in, which is computed in the term's type. Not for a position.
    [[nodiscard]] Expr combined(const Expr &own, const Expr &term) const;
    /// Whether a later term takes the place of the best so far.
    [[nodiscard]] Expr wins(const Expr &candidate, const Expr &incumbent) const;
    /// What the total starts as or, for a position, the best term.
    [[nodiscard]] Expr identity() const;
  };

  std::vector<Part> parts;

  [[nodiscard]] bool empty() const { return parts.empty(); }
  [[nodiscard]] std::vector<Var> values() const;
};

}  // namespace sluice
