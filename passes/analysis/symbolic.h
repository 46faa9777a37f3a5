// Exact arithmetic on entry values, and proofs about it.
#pragma once

#include "ir/linear.h"

namespace sluice {

/// The value of an integer expression. What may wrap stays whole, as an atom.
Linear exact_value(const Expr &e);
Linear floor_quotient(const Linear &a, const Linear &b);

/// The condition `value >= 0`, with each term on the side where it is positive.
Expr nonnegative_condition(const Linear &value);

/// What an expression of entry values comes to at everyday sizes. Good for estimates only.
double typical_value(const Expr &e);
double typical_value(const Linear &value);

/// Values that are all at least 0 wherever `test` is `holds`. With `is_whole`, the converse too.
struct Inequalities {
  std::vector<Linear> values;
  bool is_whole = true;
};
Inequalities inequalities_in(const Expr &test, bool holds = true);
/// The condition that a count is not above 0. An i32 is an extent, and so is never negative.
Expr is_empty(const Expr &count);
/// How many values a range has, as an extent.
Expr count_of(const ReductionRange &range);

/// Reasons about a place that runs only when certain counts are above 0.
class Prover {
 public:
  explicit Prover(const Exprs &counts);

  void assume_positive(const Expr &count);
  void assume_nonnegative(const Linear &value) { facts_.push_back(value); }

  [[nodiscard]] bool is_nonnegative(const Linear &value) const;
  [[nodiscard]] Linear min(const Linear &a, const Linear &b) const;
  [[nodiscard]] Linear max(const Linear &a, const Linear &b) const;

 private:
  bool prove(const Linear &value, int depth, int &fuel) const;

  /// Each is at least 0.
  std::vector<Linear> facts_;
};

}  // namespace sluice
