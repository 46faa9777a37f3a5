#include "ir/reference/totals.h"

#include <bit>
#include <cfloat>

namespace sluice {
namespace {

double greatest_of(Type type) {
  return type == Type::F16 ? 65504 : type == Type::F32 ? FLT_MAX : DBL_MAX;
}

/// The value of the lowest bit that is set in a number other than 0.
double lowest_bit_of(double value) {
  const auto bits = std::bit_cast<uint64_t>(std::fabs(value));
  const bool is_power_of_two = bits << (64 - (DBL_MANT_DIG - 1)) == 0;
  return std::fabs(value) - (is_power_of_two ? 0 : std::bit_cast<double>(bits & (bits - 1)));
}

}  // namespace

void UnorderedTotal::add(Arithmetic &arithmetic, const Estimate &term) {
  const Bounds bounds = bounds_of(Type::F64, term);
  const double magnitude = std::max(std::fabs(bounds.lo), std::fabs(bounds.hi));
  if (is_sum_ && magnitude == 0 && !bounds.may_be_nan) return;
  count_++;
  if (!is_sum_ || bounds.may_be_nan || std::isinf(magnitude)) {
    folded_ = !folded_ ? term
                       : arithmetic.apply(is_sum_ ? Op::Add : Op::Mul, Type::F64, Type::F64,
                                          std::array{*folded_, term});
    if (term.is_exact && !std::isnormal(magnitude)) return;
    greatest_ *= std::max(magnitude, 1.0);
    least_ *= bounds.lo <= 0 && bounds.hi >= 0
                  ? 0
                  : std::min({std::fabs(bounds.lo), std::fabs(bounds.hi), 1.0});
    return;
  }
  lo_.add(bounds.lo);
  hi_.add(bounds.hi);
  magnitude_ += magnitude;
  quantum_ = term.is_exact ? std::min(quantum_, lowest_bit_of(magnitude)) : 0;
  for (size_t run = 0; !term.is_exact && run < drift_.size(); run++) drift_[run] += term.drift[run];
}

Estimate UnorderedTotal::around(Arithmetic &arithmetic, Scalar value, int64_t depth) const {
  const double unit = epsilon_of(type_) / 2;
  const auto roundings = static_cast<double>(std::min(count_, depth));
  const double normal = least_normal_of(type_);
  if (!is_sum_) {
    if (!folded_) return {value};
    if (greatest_ > greatest_of(type_) / 2) return arithmetic.anything(type_, value);
    const Bounds bounds = bounds_of(Type::F64, *folded_);
    const double magnitude = std::max(std::fabs(bounds.lo), std::fabs(bounds.hi));
    // An infinite factor gives NaN beside one that is 0, or beside some that underflow.
    if (std::isinf(magnitude))
      return least_ < 2 * normal ? arithmetic.anything(type_, value)
                                 : arithmetic.within(type_, value, bounds);
    return arithmetic.with_error(
        type_, value, bounds, folded_->is_exact ? Drift() : folded_->drift,
        std::expm1(roundings * unit) * magnitude + (least_ < 2 * normal ? normal * greatest_ : 0));
  }
  if (magnitude_ > greatest_of(type_)) return arithmetic.anything(type_, value);
  if (folded_) {
    return folded_->is_exact ? Estimate{value} : arithmetic.anything(type_, value);
  }
  // Then every partial sum fits the type.
  if (quantum_ >= normal && magnitude_ * unit <= quantum_) return {value};
  const double flushed = type_ == Type::F16 ? normal * unit : normal;
  return arithmetic.with_error(
      type_, value, {lo_.value(), hi_.value()}, drift_,
      roundings * unit * magnitude_ + static_cast<double>(count_) * flushed);
}

int64_t depth_of_sum(const Expr &term) {
  if (term->type == Type::F64) return INT64_MAX;
  // The longest runs that are added in plain f32: see "Rounding" in docs/language.md.
  return under_lets(term)->op == Op::Mul ? 1024 : 256;
}

void BestPositions::add(int64_t position, const Estimate &term) {
  are_exact_ = are_exact_ && term.is_exact;
  Bounds bounds = bounds_of(type_, term);
  if (bounds.lo > bounds.hi) return;
  if (is_max_) bounds = {-bounds.hi, -bounds.lo, bounds.may_be_nan};
  if (ceiling_ && bounds.lo >= *ceiling_) return;
  candidates_.emplace_back(position, bounds.lo);
  if (!bounds.may_be_nan) ceiling_ = std::min(ceiling_.value_or(HUGE_VAL), bounds.hi);
}

Estimate BestPositions::around(Arithmetic &arithmetic, Type type, Scalar found,
                               int64_t start) const {
  if (are_exact_) return {found};
  Bounds bounds = bounds_of(type, {ceiling_ ? found : Scalar{start}});
  for (const auto &[position, least] : candidates_) {
    if (!ceiling_ || least <= *ceiling_) bounds = hull_of(bounds, bounds_of(type, {{position}}));
  }
  return arithmetic.within(type, found, bounds);
}

}  // namespace sluice
