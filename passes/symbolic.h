// Exact arithmetic on entry values, and proofs about it.
#pragma once

#include "passes/linear.h"

namespace sluice {

/// The value of an integer expression. What may wrap stays whole, as an atom.
Linear exact_value(const Expr &e);
Linear floor_quotient(const Linear &a, const Linear &b);
Linear product(const Linear &a, const Linear &b);
/// The condition `value >= 0`, with each term on the side where it is positive.
Expr nonnegative_condition(const Linear &value);

/// What an expression of entry values comes to at everyday sizes. Good for estimates only.
double typical_value(const Expr &e);
double typical_value(const Linear &value);

/// Reasons about a place that runs only when certain extents are not 0.
class Prover {
 public:
  explicit Prover(const Exprs &nonzero_extents);

  [[nodiscard]] bool is_nonnegative(const Linear &value) const;
  [[nodiscard]] Linear min(const Linear &a, const Linear &b) const;
  [[nodiscard]] Linear max(const Linear &a, const Linear &b) const;

 private:
  bool prove(const Linear &value, int depth, int &fuel) const;

  /// Each is at least 0.
  std::vector<Linear> facts_;
};

}  // namespace sluice
