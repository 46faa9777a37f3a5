// Numeric intervals, and how each scalar operation maps them.
#pragma once

#include <span>

#include "ir/scalar.h"

namespace sluice {

/// Every value is within [lo, hi], or is NaN. long double holds any 64-bit integer exactly.
struct Range {
  long double lo = 0;
  long double hi = 0;
  bool may_be_nan = false;

  static Range between(Int128 lo, Int128 hi) {
    return {static_cast<long double>(lo), static_cast<long double>(hi)};
  }
  static Range of_type(Type type);
  static Range of_value(Type type, Scalar value);

  [[nodiscard]] bool within(const Range &outer) const {
    return lo >= outer.lo && hi <= outer.hi && (!may_be_nan || outer.may_be_nan);
  }
  [[nodiscard]] bool fits(Type type) const { return within(of_type(type)); }
};

Range hull(const Range &a, const Range &b);
/// The narrowest integer type that holds `range`, unsigned if it can be, and no wider than `type`.
Type narrowest_type(Type type, const Range &range);

/// The range of an integer operation done exactly, before it wraps to its type.
Range unwrapped_range(Op op, Type type, std::span<const Range> args);
/// The range of a scalar operation. `operand` is the type of the first argument.
Range apply(Op op, Type result, Type operand, std::span<const Range> args);

}  // namespace sluice
