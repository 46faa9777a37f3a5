// Interval arithmetic over the freedom that the language gives a target in rounding.
#pragma once

#include <span>

#include "ir/reference/estimate.h"

namespace sluice {

class Arithmetic {
 public:
  enum class Tracking : uint8_t {
    Values,  ///< Every estimate is exact.
    Bounds,
    BoundsAndDrift,
  };

  Arithmetic(Tracking tracking, bool is_strict) : tracking_(tracking), is_strict_(is_strict) {}

  [[nodiscard]] bool has_bounds() const { return tracking_ != Tracking::Values; }

  /// A scalar operation other than Select. `operand` is the type of the first argument.
  Estimate apply(Op op, Type result, Type operand, std::span<const Estimate> args);
  Estimate convert(Type to, Type from, const Estimate &value);

  /// `value`, where a target may have whatever is in `bounds`.
  Estimate within(Type type, Scalar value, const Bounds &bounds);
  Estimate anything(Type type, Scalar value) { return within(type, value, all_values_of(type)); }
  /// `taken`, where a target may take `other` instead.
  Estimate either(Type type, const Estimate &taken, const Estimate &other);
  /// A float `value` whose operands leave it in `bounds` and give it `drift`, and whose own
  /// computation may then be out by `error`.
  Estimate with_error(Type type, Scalar value, Bounds bounds, const Drift &drift, double error);

  /// Cuts the bounds down to the drift, where that is less.
  void narrow(Type type, Estimate &estimate) const;

 private:
  Estimate apply_to_floats(Op op, Type result, Type operand, std::span<const Estimate> args,
                           Scalar value);
  [[nodiscard]] double ulps_of(Op op, Type type, std::span<const Estimate> args,
                               double value) const;
  void add_noise(Drift &drift, double error);

  Tracking tracking_;
  bool is_strict_;
  uint64_t random_ = 1;
};

}  // namespace sluice
