// Bounds on the results of reductions, whose terms a target may take in any order.
#pragma once

#include "ir/reference/accurate_sum.h"
#include "ir/reference/arithmetic.h"

namespace sluice {

/// A sum or a product of floats.
class UnorderedTotal {
 public:
  /// `type` is what the total is kept in.
  UnorderedTotal(Reduction reduction, Type type)
      : is_sum_(reduction == Reduction::Sum), type_(type) {}

  void add(Arithmetic &arithmetic, const Estimate &term);
  /// `value` is `ref`'s total. No term passes through more than `depth` roundings.
  Estimate around(Arithmetic &arithmetic, Scalar value, int64_t depth = INT64_MAX) const;

 private:
  bool is_sum_;
  Type type_;
  int64_t count_ = 0;
  /// In f64, the product, or the sum of the terms that may not be finite.
  std::optional<Estimate> folded_;

  /// For a sum, of its finite terms.
  AccurateSum lo_;
  AccurateSum hi_;
  double magnitude_ = 0;
  Drift drift_{};
  /// The greatest power of two that divides each of them, or 0 if any is not exact.
  double quantum_ = HUGE_VAL;

  /// For a product, the greatest and the least magnitude that some of its factors can have.
  double greatest_ = 1;
  double least_ = 1;
};

/// How many roundings a target's `sum` may put `term` through. It keeps long sums accurate.
int64_t depth_of_sum(const Expr &term);

/// The positions that an argmin or an argmax may give.
class BestPositions {
 public:
  BestPositions(Reduction reduction, Type type)
      : is_max_(reduction == Reduction::ArgMax), type_(type) {}

  void add(int64_t position, const Estimate &term);
  /// `found` is `ref`'s, and `start` is the position if every term is NaN.
  Estimate around(Arithmetic &arithmetic, Type type, Scalar found, int64_t start) const;

 private:
  bool is_max_;
  Type type_;
  bool are_exact_ = true;
  /// Of the terms as an argmin has them: the least of the values that they cannot exceed.
  std::optional<double> ceiling_;
  /// Those that may beat all before them, each with its least value.
  std::vector<std::pair<int64_t, double>> candidates_;
};

}  // namespace sluice
