#include "ir/reference/arithmetic.h"

#include <cfloat>
#include <cmath>
#include <numbers>

namespace sluice {
namespace {

constexpr Bounds no_values{HUGE_VAL, -HUGE_VAL};
/// Past this, a double does not hold every integer.
constexpr double most_exact_integer = 0x1p53;
/// How much larger a drift's errors are than real ones, so that no real run strays as far.
constexpr double magnification = 64;
/// An operation on integers is tried on every choice of operands if there are no more than this.
constexpr double most_choices = 16;

Bounds only(Type type, Scalar value) { return bounds_of(type, {value}); }
bool is_finite(const Bounds &b) {
  return !b.may_be_nan && std::isfinite(b.lo) && std::isfinite(b.hi);
}
double magnitude_of(const Bounds &b) { return std::max(std::fabs(b.lo), std::fabs(b.hi)); }
double rounded(Type type, double value) {
  if (type == Type::F32) return static_cast<float>(value);
  return scalar_from_real(type, value).real;
}

/// The exact estimate of `value` if `bounds` hold nothing else.
Estimate settle(Type type, Scalar value, const Bounds &bounds) {
  const Bounds own = only(type, value);
  Bounds all = hull_of(own, bounds);
  if (!is_float(type) && magnitude_of(all) >= most_exact_integer) all = all_values_of(type);
  return {value, all == own, all};
}

/// The floats on each side of a product. A target that fuses it with a sum does not round it.
Bounds unrounded_product(Type type, double a, double b) {
  const double product = a * b;
  if (type == Type::F32) {
    const auto near = static_cast<float>(product);
    return {near > product ? std::nextafter(near, -INFINITY) : near,
            near < product ? std::nextafter(near, INFINITY) : near};
  }
  // Near underflow, the remainder may itself be lost.
  const bool is_tiny = std::fabs(product) < DBL_MIN / DBL_EPSILON && a != 0 && b != 0;
  const double rest = std::fma(a, b, -product);
  return {rest < 0 || is_tiny ? std::nextafter(product, -HUGE_VAL) : product,
          rest > 0 || is_tiny ? std::nextafter(product, HUGE_VAL) : product};
}

/// The values of an operand among which a monotonic operation has its extremes, on each side of 0.
struct Corners {
  Corners() = default;
  explicit Corners(const Estimate &estimate) {
    const Bounds &bounds = estimate.bounds;
    if (estimate.is_exact) {
      add(estimate.value.real);
      return;
    }
    if (bounds.may_be_nan) add(NAN);
    add(bounds.lo);
    add(bounds.hi);
    if (bounds.lo > 0 || bounds.hi < 0) return;
    add(-0.0);
    add(0.0);
  }
  void add(double value) { values[count++] = value; }

  std::array<double, 5> values{};
  size_t count = 0;
};

Bounds over_corners(Op op, Type result, Type operand, std::span<const Estimate> args,
                    bool may_fuse) {
  std::array<Corners, 3> corners;
  size_t choices = 1;
  for (size_t i = 0; i < args.size(); i++) choices *= (corners[i] = Corners(args[i])).count;
  Bounds bounds = no_values;
  for (size_t choice = 0; choice < choices; choice++) {
    std::array<Scalar, 3> point;
    for (size_t i = 0, rest = choice; i < args.size(); rest /= corners[i++].count)
      point[i].real = corners[i].values[rest % corners[i].count];
    bounds = hull_of(bounds, only(result, apply(op, result, operand, point.data())));
    if (may_fuse && std::isfinite(point[0].real) && std::isfinite(point[1].real))
      bounds = hull_of(bounds, unrounded_product(result, point[0].real, point[1].real));
  }
  return bounds;
}

/// Of the correctly rounded results of an operation on floats.
Bounds float_bounds(Op op, Type result, Type operand, std::span<const Estimate> args,
                    bool may_fuse) {
  const Bounds a = bounds_of(operand, args[0]);
  const Bounds b = bounds_of(operand, args.back());
  if (is_finite(a) && is_finite(b)) {
    if (op == Op::Add) return {rounded(result, a.lo + b.lo), rounded(result, a.hi + b.hi)};
    if (op == Op::Sub) return {rounded(result, a.lo - b.hi), rounded(result, a.hi - b.lo)};
    if (may_fuse && (a.lo >= 0 || a.hi <= 0) && (b.lo >= 0 || b.hi <= 0)) {
      const auto [a_near, a_far] = a.lo >= 0 ? std::pair(a.lo, a.hi) : std::pair(a.hi, a.lo);
      const auto [b_near, b_far] = b.lo >= 0 ? std::pair(b.lo, b.hi) : std::pair(b.hi, b.lo);
      return hull_of(unrounded_product(result, a_near, b_near),
                     unrounded_product(result, a_far, b_far));
    }
  }
  if (!args[0].is_exact || !args.back().is_exact) {
    if ((op == Op::Eq || op == Op::Ne) && a.lo <= b.hi && b.lo <= a.hi) return {0, 1};
    if (op == Op::Pow && a.lo < 0 && !args[1].is_exact) return all_values_of(result);
    if (op == Op::Tan && (!is_finite(a) || a.hi - a.lo >= 1 || std::tan(a.lo) > std::tan(a.hi)))
      return all_values_of(result);
    if (op == Op::Sin || op == Op::Cos) {
      // Between its ends, a wave strays from their chord by at most an eighth of its length
      // squared.
      const Bounds wave = over_corners(op, result, operand, args, false);
      const double bulge = (a.hi - a.lo) * (a.hi - a.lo) / 8;
      return is_finite(a) ? Bounds{std::max(wave.lo - bulge, -1.0), std::min(wave.hi + bulge, 1.0)}
                          : Bounds{-1, 1, true};
    }
  }
  return over_corners(op, result, operand, args, may_fuse);
}

/// What a monotonic operation on integers gives before it wraps, or nothing for any other.
std::optional<double> unwrapped(Op op, Type type, double a, double b) {
  const auto scale = [&] { return std::ldexp(1.0, static_cast<int>(b)); };
  const bool is_count = b >= 0 && b < bits_of(type);
  switch (op) {
    case Op::Cast: return a;
    case Op::Neg: return -a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Shl: return is_count ? std::optional(a * scale()) : std::nullopt;
    case Op::Shr: return is_count ? std::optional(std::floor(a / scale())) : std::nullopt;
    default: return std::nullopt;
  }
}

bool is_monotonic(Op op, Type result, const Bounds &a, const Bounds &b) {
  if (op == Op::Div) return b.lo > 0;
  if (op == Op::Abs) return a.lo >= 0;
  return (op >= Op::Lt && op <= Op::Ge) || op == Op::Min || op == Op::Max || op == Op::SatCast ||
         op == Op::BitNot || (op == Op::Cast && is_float(result));
}

/// Of an operation on one or two integers, which are not both exact.
Bounds integer_bounds(Op op, Type result, Type operand, std::span<const Estimate> args) {
  // A shift's count may have another type, but either way it is in `integer`.
  const Bounds a = bounds_of(operand, args[0]);
  const Bounds b = args.size() == 1 ? Bounds() : bounds_of(operand, args[1]);
  Bounds bounds = no_values;
  const auto add = [&](double x, double y) {
    const auto operand_at = [&](const Estimate &arg, double at) {
      return arg.is_exact
                 ? arg.value
                 : scalar_from_real(operand == Type::U64 && at >= 0 ? Type::U64 : Type::I64, at);
    };
    const std::array point{operand_at(args[0], x), operand_at(args.back(), y)};
    bounds = hull_of(bounds, only(result, apply(op, result, operand, point.data())));
  };
  if ((a.hi - a.lo + 1) * (b.hi - b.lo + 1) <= most_choices) {
    for (int i = 0; i <= a.hi - a.lo; i++) {
      for (int j = 0; j <= b.hi - b.lo; j++) add(a.lo + i, b.lo + j);
    }
    return bounds;
  }
  const Bounds all = all_values_of(result);
  if ((op == Op::Eq || op == Op::Ne) && (a.hi < b.lo || b.hi < a.lo)) return no_values;
  if (op == Op::BitAnd && b.lo >= 0) return {0, b.hi};
  if (op == Op::Mod && b.lo > 0) return {0, b.hi - 1};
  if (op == Op::Abs && a.lo < 0 && a.lo > all.lo) return {std::max(-a.hi, 0.0), magnitude_of(a)};
  for (const double x : {a.lo, a.hi}) {
    for (const double y : {b.lo, b.hi}) {
      if (!is_monotonic(op, result, a, b)) {
        const std::optional<double> whole = unwrapped(op, operand, x, y);
        if (!whole || *whole < all.lo || *whole > all.hi || std::fabs(*whole) >= most_exact_integer)
          return all;
      }
      add(x, y);
    }
  }
  return bounds;
}

bool is_smooth(Op op) {
  return op == Op::Cast || op == Op::SatCast || (op >= Op::Neg && op <= Op::Div) || op == Op::Abs ||
         (op >= Op::Sqrt && op <= Op::Fma);
}

double reach_of(const Drift &drift) {
  double reach = 0;
  for (const double each : drift)
    reach = std::isnan(each) ? HUGE_VAL : std::max(reach, std::fabs(each));
  return reach;
}

/// The derivatives of a smooth operation, whose result is `value`, by each of its operands.
std::array<double, 3> slopes_of(Op op, double a, double b, double value) {
  switch (op) {
    case Op::Neg: return {-1};
    case Op::Add: return {1, 1};
    case Op::Sub: return {1, -1};
    case Op::Mul: return {b, a};
    case Op::Fma: return {b, a, 1};
    case Op::Div: return {1 / b, -value / b};
    case Op::Abs: return {std::copysign(1.0, a)};
    case Op::Sqrt: return {0.5 / value};
    case Op::Rsqrt: return {-0.5 * value / a};
    case Op::Exp: return {value};
    case Op::Exp2: return {value * std::numbers::ln2};
    case Op::Log: return {1 / a};
    case Op::Log2: return {std::numbers::log2e / a};
    case Op::Pow: return {b * std::pow(a, b - 1), value * std::log(a)};
    case Op::Sin: return {std::cos(a)};
    case Op::Cos: return {-std::sin(a)};
    case Op::Tan: return {1 + value * value};
    case Op::Tanh: return {1 - value * value};
    case Op::Atan2: return {b / (a * a + b * b), -a / (a * a + b * b)};
    default: return {1};
  }
}

/// The drift that an operation's operands give it. It is linear, so that chaos cannot fold it back.
Drift drift_through(Op op, std::span<const Estimate> args, double value) {
  const std::array<double, 3> slopes =
      slopes_of(op, args[0].value.real, args[args.size() > 1 ? 1 : 0].value.real, value);
  Drift drift{};
  for (size_t i = 0; i < args.size(); i++) {
    for (size_t run = 0; !args[i].is_exact && run < drift.size(); run++)
      drift[run] += slopes[i] * args[i].drift[run];
  }
  return drift;
}

/// What slopes leave out, which matters only where they are about 0.
double curvature_of(Op op, Type type, std::span<const Estimate> args) {
  if (op == Op::Mul || op == Op::Fma) return radius_of(type, args[0]) * radius_of(type, args[1]);
  return is_transcendental(op) ? std::pow(radius_of(type, args[0]), 2) : 0;
}

/// A minimum or a maximum moves no further than the operands that may be chosen.
Drift drift_of_choice(Type type, std::span<const Estimate> args, double value) {
  const Bounds a = bounds_of(type, args[0]);
  const Bounds b = bounds_of(type, args[1]);
  const auto drift = [&](size_t i) { return args[i].is_exact ? Drift() : args[i].drift; };
  if (a.hi < b.lo || b.hi < a.lo) return drift(args[0].value.real == value ? 0 : 1);
  return drift(reach_of(drift(0)) > reach_of(drift(1)) ? 0 : 1);
}

}  // namespace

Estimate Arithmetic::apply(Op op, Type result, Type operand, std::span<const Estimate> args) {
  std::array<Scalar, 3> values;
  bool are_exact = true;
  for (size_t i = 0; i < args.size(); i++) {
    values[i] = args[i].value;
    are_exact = are_exact && args[i].is_exact;
  }
  const Scalar value = sluice::apply(op, result, operand, values.data());
  if (!has_bounds() || (are_exact && !is_float(operand))) return {value};
  if (!is_float(operand)) return within(result, value, integer_bounds(op, result, operand, args));

  const auto step = [&](Op part, const Estimate &a, const Estimate &b) {
    return apply(part, result, operand, std::array{a, b});
  };
  if (op == Op::Lerp)
    return step(Op::Add, args[0], step(Op::Mul, args[2], step(Op::Sub, args[1], args[0])));
  if (op == Op::AbsDiff)
    return apply(Op::Abs, result, operand, std::array{step(Op::Sub, args[0], args[1])});
  return apply_to_floats(op, result, operand, args, value);
}

Estimate Arithmetic::apply_to_floats(Op op, Type result, Type operand,
                                     std::span<const Estimate> args, Scalar value) {
  const bool is_arithmetic = op >= Op::Add && op <= Op::Div;
  const double ulps = ulps_of(op, result, args, value.real);
  if (ulps == 0 && (!is_arithmetic || is_strict_) && std::ranges::all_of(args, &Estimate::is_exact))
    return {value};
  Bounds bounds = float_bounds(op, result, operand, args, op == Op::Mul && !is_strict_);
  const bool is_choice = op == Op::Min || op == Op::Max;
  const auto may_be_nan = [](const Estimate &arg) {
    return !arg.is_exact && arg.bounds.may_be_nan;
  };
  const bool may_jump = is_choice ? std::ranges::any_of(args, may_be_nan) : !is_smooth(op);
  if (!is_float(result) || may_jump) return within(result, value, bounds);

  // A device may flush a result that is too small to be normal, and a library may lose its digits.
  const double normal = least_normal_of(result);
  const bool may_underflow = op == Op::Exp || op == Op::Exp2 || op == Op::Pow;
  const auto is_tiny = [&](double end) {
    return std::fabs(end) < normal && (end != 0 || may_underflow);
  };
  if (ulps > 0 && bounds.lo <= bounds.hi) {
    const auto moved = [&](double end, double sign) {
      const double slack = ulps * epsilon_of(result) * std::fabs(end) + (is_tiny(end) ? normal : 0);
      return std::isinf(end) ? end : rounded(result, end + sign * slack);
    };
    const bool is_unsigned = bounds.lo >= 0;
    bounds = {moved(bounds.lo, -1), moved(bounds.hi, 1), bounds.may_be_nan};
    if (is_unsigned) bounds.lo = std::max(bounds.lo, 0.0);
  } else if (is_arithmetic && !is_strict_ && result == Type::F32 &&
             (is_tiny(bounds.lo) || is_tiny(bounds.hi))) {
    bounds = hull_of(bounds, {0, 0});
  }

  Estimate estimate = settle(result, value, bounds);
  if (estimate.is_exact || tracking_ != Tracking::BoundsAndDrift) return estimate;
  if (is_choice) {
    estimate.drift = drift_of_choice(operand, args, value.real);
  } else {
    estimate.drift = drift_through(op, args, value.real);
    add_noise(estimate.drift, std::max(ulps, 1.0) * epsilon_of(result) * std::fabs(value.real) +
                                  (std::fabs(value.real) < normal ? normal : 0) +
                                  curvature_of(op, operand, args) / magnification);
  }
  return estimate;
}

/// OpenCL's bounds, which are the widest of any target's, and half a unit for `ref`'s own rounding.
double Arithmetic::ulps_of(Op op, Type type, std::span<const Estimate> args, double value) const {
  const bool is_correctly_rounded = is_strict_ || type == Type::F64;
  switch (op) {
    case Op::Div: {
      int exponent = 0;
      const bool is_scaling =
          args[1].is_exact && std::fabs(std::frexp(args[1].value.real, &exponent)) == 0.5;
      return is_correctly_rounded || is_scaling ? 0 : 3;
    }
    case Op::Sqrt: return is_correctly_rounded ? 0 : 3.5;
    // Where there is no instruction for it, it is made of several sums.
    case Op::Fma: return type == Type::F64 && !is_strict_ ? 1 : 0;
    case Op::Rsqrt: return 2.5;
    case Op::Exp:
    case Op::Exp2:
    case Op::Log:
    case Op::Log2: return 3.5;
    case Op::Sin:
    case Op::Cos: return 4.5;
    case Op::Tan:
    case Op::Tanh: return 5.5;
    case Op::Atan2: return 6.5;
    // The library that hvx is emulated with goes through a logarithm, in f64.
    case Op::Pow:
      return 16.5 +
             (type == Type::F64 && std::isnormal(value) ? 4 * std::abs(std::ilogb(value)) : 0);
    default: return 0;
  }
}

Estimate Arithmetic::convert(Type to, Type from, const Estimate &value) {
  return to == from ? value : apply(Op::Cast, to, from, {&value, 1});
}

Estimate Arithmetic::within(Type type, Scalar value, const Bounds &bounds) {
  if (!has_bounds()) return {value};
  Estimate estimate = settle(type, value, bounds);
  if (is_float(type) && !estimate.is_exact) add_noise(estimate.drift, radius_of(type, estimate));
  return estimate;
}

Estimate Arithmetic::either(Type type, const Estimate &taken, const Estimate &other) {
  if (!is_float(type) && taken.is_exact && other.is_exact &&
      taken.value.integer == other.value.integer)
    return taken;
  Bounds bounds = hull_of(bounds_of(type, taken), bounds_of(type, other));
  // Bounds that are both 0 would make the sign of the zero certain.
  if (bounds == Bounds() && std::signbit(taken.value.real) != std::signbit(other.value.real))
    bounds.lo = -DBL_TRUE_MIN;
  return within(type, taken.value, bounds);
}

Estimate Arithmetic::with_error(Type type, Scalar value, Bounds bounds, const Drift &drift,
                                double error) {
  if (!has_bounds() || !std::isfinite(error)) return anything(type, value);
  bounds.lo = rounded(type, bounds.lo - error);
  bounds.hi = rounded(type, bounds.hi + error);
  Estimate estimate = settle(type, value, bounds);
  estimate.drift = drift;
  add_noise(estimate.drift, std::max(error, epsilon_of(type) * std::fabs(value.real)));
  return estimate;
}

/// The first run always errs upwards, as rounding can on data that repeats.
void Arithmetic::add_noise(Drift &drift, double error) {
  if (tracking_ != Tracking::BoundsAndDrift) return;
  drift[0] += error;
  for (size_t run = 1; run < drift.size(); run++) {
    // Knuth's linear congruential generator: this is the hottest path, and needs no better.
    random_ = random_ * 6364136223846793005U + 1442695040888963407U;
    drift[run] +=
        magnification * error * 0x1p-63 * static_cast<double>(static_cast<int64_t>(random_));
  }
}

void Arithmetic::narrow(Type type, Estimate &estimate) const {
  if (tracking_ != Tracking::BoundsAndDrift || estimate.is_exact || !is_float(type) ||
      !is_finite(estimate.bounds))
    return;
  const double reach = reach_of(estimate.drift);
  const double value = estimate.value.real;
  estimate.bounds = {std::max(estimate.bounds.lo, rounded(type, value - reach)),
                     std::min(estimate.bounds.hi, rounded(type, value + reach))};
  estimate.is_exact = estimate.bounds.lo == estimate.bounds.hi;
}

}  // namespace sluice
