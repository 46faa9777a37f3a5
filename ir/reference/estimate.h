// A value of `ref`, with the bounds of what a target may compute in its place.
#pragma once

#include <array>

#include "ir/reference/expectation.h"

namespace sluice {

/// How far a value is from `ref`'s in several runs whose rounding errors are random and magnified.
/// Bounds take the worst case at each step, so in a recurrence they can grow without limit though
/// the errors die away. These runs show how the errors really grow.
using Drift = std::array<double, 8>;

struct Estimate {
  Scalar value;
  /// If so, the rest is not set.
  bool is_exact = true;
  Bounds bounds;
  Drift drift{};
};

/// Also for an exact value.
Bounds bounds_of(Type type, const Estimate &estimate);
Bounds all_values_of(Type type);
Bounds hull_of(const Bounds &a, const Bounds &b);
/// How far the bounds reach from the value.
double radius_of(Type type, const Estimate &estimate);
/// The distance from 1 to the next number of a float type.
double epsilon_of(Type type);
double least_normal_of(Type type);

class EstimateTensor : public BoundedTensor {
 public:
  explicit EstimateTensor(Tensor values) : BoundedTensor(std::move(values)) {}

  [[nodiscard]] Estimate estimate_at(int64_t index) const {
    if (is_exact(index)) return {get(index)};
    return {get(index), false, bounds_at(index),
            drifts_.empty() ? Drift() : drifts_[static_cast<size_t>(index)]};
  }
  void set_estimate(int64_t index, const Estimate &estimate);

 private:
  std::vector<Drift> drifts_;
};

}  // namespace sluice
