#include "ir/reference/estimate.h"

#include <cfloat>
#include <cmath>

namespace sluice {

Bounds bounds_of(Type type, const Estimate &estimate) {
  if (!estimate.is_exact) return estimate.bounds;
  const double value = is_float(type) ? estimate.value.real
                       : type == Type::U64
                           ? static_cast<double>(integer_value(type, estimate.value))
                           : static_cast<double>(estimate.value.integer);
  return std::isnan(value) ? Bounds{HUGE_VAL, -HUGE_VAL, true} : Bounds{value, value};
}

Bounds all_values_of(Type type) {
  if (is_float(type)) return {-HUGE_VAL, HUGE_VAL, true};
  if (type == Type::Bool) return {0, 1};
  return {static_cast<double>(lowest_integer(type)), static_cast<double>(highest_integer(type))};
}

Bounds hull_of(const Bounds &a, const Bounds &b) {
  return {std::min(a.lo, b.lo), std::max(a.hi, b.hi), a.may_be_nan || b.may_be_nan};
}

double radius_of(Type type, const Estimate &estimate) {
  if (estimate.is_exact) return 0;
  const double value = bounds_of(type, {estimate.value}).lo;
  return std::isfinite(value) ? std::max(value - estimate.bounds.lo, estimate.bounds.hi - value)
                              : HUGE_VAL;
}

double epsilon_of(Type type) {
  return type == Type::F16 ? 0x1p-10 : type == Type::F32 ? FLT_EPSILON : DBL_EPSILON;
}

double least_normal_of(Type type) {
  return type == Type::F16 ? 0x1p-14 : type == Type::F32 ? FLT_MIN : DBL_MIN;
}

void EstimateTensor::set_estimate(int64_t index, const Estimate &estimate) {
  set(index, estimate.value);
  set_bounds(index, estimate.is_exact ? Bounds() : estimate.bounds);
  if (estimate.is_exact || (drifts_.empty() && estimate.drift == Drift())) return;
  if (drifts_.empty()) drifts_.resize(static_cast<size_t>(size()));
  drifts_[static_cast<size_t>(index)] = estimate.drift;
}

}  // namespace sluice
