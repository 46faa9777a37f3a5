#include "ir/reference/imported_rounding.h"

#include <llvm/ADT/SmallVector.h>

#include <cmath>

namespace sluice {
namespace {

/// The most that OpenCL allows any function of <math.h>.
constexpr double own_ulps = 16;
/// Arguments are moved by this much more, to show where the function magnifies its own errors.
constexpr double probing_ulps = 2;

Scalar call_with(Thunk thunk, const Node &call, std::span<const Scalar> args) {
  llvm::SmallVector<uint64_t> bits(args.size());
  llvm::SmallVector<void *> addresses(args.size());
  for (size_t i = 0; i < args.size(); i++)
    store_scalar(call.args[i]->type, args[i], addresses[i] = &bits[i]);
  uint64_t result = 0;
  thunk(addresses.data(), &result);
  return load_scalar(call.type, &result);
}

}  // namespace

Estimate estimate_pure_call(Arithmetic &arithmetic, const Node &call, Thunk plain, Thunk fused,
                            std::span<const Estimate> args) {
  llvm::SmallVector<Scalar> values;
  for (const Estimate &arg : args) values.push_back(arg.value);
  const Scalar value = call_with(plain, call, values);
  if (!arithmetic.has_bounds()) return {value};

  const Type type = call.type;
  Estimate estimate{value};
  double error = 0;
  const auto probe = [&](Thunk thunk) {
    const Scalar other = call_with(thunk, call, values);
    estimate = arithmetic.either(type, estimate, {other});
    if (std::isfinite(other.real - value.real)) error += std::fabs(other.real - value.real);
  };
  if (fused != nullptr) probe(fused);
  Type coarsest = type;
  for (size_t i = 0; i < args.size(); i++) {
    const Type own = call.args[i]->type;
    const Bounds bounds = bounds_of(own, args[i]);
    const bool is_finite = !bounds.may_be_nan && std::isfinite(bounds.hi - bounds.lo);
    // C may fault on an integer that the program would never give it.
    if (!args[i].is_exact && !(is_float(own) && is_finite)) return arithmetic.anything(type, value);
    if (!is_float(own) || !is_finite) continue;
    coarsest = std::min(coarsest, own);
    const double slack = probing_ulps * epsilon_of(own) * std::fabs(args[i].value.real);
    for (const double end : {bounds.lo - slack, bounds.hi + slack}) {
      values[i] = scalar_from_real(own, end);
      probe(plain);
    }
    values[i] = args[i].value;
  }
  if (!is_float(type) || !std::isfinite(value.real)) return estimate;
  error += own_ulps * epsilon_of(coarsest) * std::fabs(value.real);
  return arithmetic.within(
      type, value,
      hull_of(bounds_of(type, estimate), {scalar_from_real(type, value.real - error).real,
                                          scalar_from_real(type, value.real + error).real}));
}

void HostInputs::add(Type type, const Estimate &input) {
  if (!is_float(type)) {
    are_integers_exact_ = are_integers_exact_ && input.is_exact;
    return;
  }
  count_++;
  coarsest_ = std::min(coarsest_, type);
  if (std::isfinite(input.value.real))
    magnitude_ = std::max(magnitude_, std::fabs(input.value.real));
  radius_ = std::max(radius_, radius_of(type, input));
}

Estimate HostInputs::output(Arithmetic &arithmetic, Type type, Scalar value, int64_t count) const {
  if (!are_integers_exact_ || std::isinf(radius_)) return arithmetic.anything(type, value);
  if (!is_float(type) || !std::isfinite(value.real)) return {value};
  const double scale = std::max(std::fabs(value.real), magnitude_);
  const double share = own_ulps * epsilon_of(std::min(coarsest_, type)) +
                       (magnitude_ > 0 ? radius_ / magnitude_ : 0);
  // A few values that come from many are taken for sums.
  const double terms = std::max(static_cast<double>(count_) / static_cast<double>(count), 1.0);
  return arithmetic.with_error(type, value, {value.real, value.real}, {},
                               std::sqrt(terms) * std::max(share * scale, radius_));
}

}  // namespace sluice
