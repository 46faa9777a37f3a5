// A sum whose error does not grow with its length.
#pragma once

#include <cmath>

namespace sluice {

/// Neumaier's compensated summation.
class AccurateSum {
 public:
  explicit AccurateSum(double start = 0) : total_(start) {}

  void add(double term) {
    const double next = total_ + term;
    lost_ += std::fabs(total_) >= std::fabs(term) ? total_ - next + term : term - next + total_;
    total_ = next;
  }

  /// Infinities, NaNs and the sign of a zero are those of the plain sum.
  [[nodiscard]] double value() const {
    return std::isfinite(total_) && lost_ != 0 ? total_ + lost_ : total_;
  }

 private:
  double total_;
  double lost_ = 0;
};

}  // namespace sluice
