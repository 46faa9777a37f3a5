#include "ir/range.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace sluice {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64);
constexpr long double infinity = std::numeric_limits<long double>::infinity();

template <class Function>
Range corners(const Range &a, const Range &b, Function f) {
  const auto [lo, hi] = std::minmax({f(a.lo, b.lo), f(a.lo, b.hi), f(a.hi, b.lo), f(a.hi, b.hi)});
  return {lo, hi};
}

Range magnitude(const Range &a) {
  return {std::max({a.lo, -a.hi, 0.0L}), std::max(-a.lo, a.hi), a.may_be_nan};
}

Range floor_quotient(const Range &a, const Range &b) {
  if (b.lo <= 0 && b.hi >= 0) {
    const long double most = magnitude(a).hi;
    return b.lo == 0 ? hull(a, {0, 0}) : Range{-most, most};
  }
  return corners(a, b, [](long double x, long double y) {
    return static_cast<long double>(floor_div(static_cast<Int128>(x), static_cast<Int128>(y)));
  });
}

Range bitwise(Op op, const Range &a, const Range &b) {
  if (op == Op::BitAnd && (a.lo >= 0 || b.lo >= 0)) {
    return {0, std::min(a.lo >= 0 ? a.hi : infinity, b.lo >= 0 ? b.hi : infinity)};
  }
  long double power = 1;
  while (power <= std::max(a.hi, b.hi) || -power > std::min(a.lo, b.lo)) power *= 2;
  return {a.lo >= 0 && b.lo >= 0 ? 0 : -power, power - 1};
}

Range extremum(Op op, Range a, Range b) {
  Range result = op == Op::Min ? Range{std::min(a.lo, b.lo), std::min(a.hi, b.hi)}
                               : Range{std::max(a.lo, b.lo), std::max(a.hi, b.hi)};
  // A NaN operand is ignored, which lets the other through whole.
  if (a.may_be_nan) result = hull(result, b);
  if (b.may_be_nan) result = hull(result, a);
  result.may_be_nan = a.may_be_nan && b.may_be_nan;
  return result;
}

// Rounding outward keeps the bounds true whether or not a target fuses a multiply and an add.
Range round_outward(Type type, Range range, int extra_ulps = 0) {
  const long double ulp = type == Type::F16 ? 0x1p-10L : type == Type::F32 ? 0x1p-23L : 0x1p-52L;
  const auto widen = [&](long double bound, int direction) -> long double {
    const long double rounded = scalar_from_real(type, static_cast<double>(bound)).real;
    if (std::isinf(rounded)) return (rounded > 0) == (direction > 0) ? rounded : 0;
    const int ulps = extra_ulps + (rounded == bound ? 0 : 1);
    return rounded + direction * ulps * ulp * std::fabs(rounded);
  };
  return {widen(range.lo, -1), widen(range.hi, 1), range.may_be_nan};
}

Range float_range(Op op, Type type, std::span<const Range> args) {
  const Range &a = args[0];
  const auto monotone = [&](long double (*f)(long double)) {
    return Range{f(a.lo), f(a.hi), a.may_be_nan};
  };
  switch (op) {
    case Op::Neg: return {-a.hi, -a.lo, a.may_be_nan};
    case Op::Abs: return magnitude(a);
    case Op::Min:
    case Op::Max: return extremum(op, a, args[1]);
    case Op::Floor: return monotone(floorl);
    case Op::Ceil: return monotone(ceill);
    case Op::Round: return monotone(nearbyintl);
    case Op::Trunc: return monotone(truncl);
    default: break;
  }
  const auto finite = [](const Range &r) {
    return !r.may_be_nan && std::isfinite(r.lo) && std::isfinite(r.hi);
  };
  if (!std::ranges::all_of(args, finite)) return Range::of_type(type);
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::AbsDiff: return round_outward(type, unwrapped_range(op, type, args));
    case Op::Div:
      if (args[1].lo <= 0 && args[1].hi >= 0) break;
      return round_outward(type, corners(a, args[1], std::divides<>()), 3);
    case Op::Sqrt:
      if (a.lo < 0) break;
      return round_outward(type, monotone(sqrtl), 3);
    case Op::Sin:
    case Op::Cos:
    case Op::Tanh: return round_outward(type, {-1, 1}, 5);
    default: break;
  }
  return Range::of_type(type);
}

Range cast_range(Op op, Type result, Type operand, Range a) {
  if (is_float(result)) return round_outward(result, a);
  const Range all = Range::of_type(result);
  if (op == Op::Cast && !is_float(operand)) return a.within(all) ? a : all;
  const Range saturated{std::clamp(std::trunc(a.lo), all.lo, all.hi),
                        std::clamp(std::trunc(a.hi), all.lo, all.hi)};
  return a.may_be_nan ? hull(saturated, {0, 0}) : saturated;
}

}  // namespace

Range Range::of_type(Type type) {
  if (is_float(type)) return {-infinity, infinity, true};
  return between(lowest_integer(type), highest_integer(type));
}

Range Range::of_value(Type type, Scalar value) {
  if (is_float(type)) return std::isnan(value.real) ? of_type(type) : Range{value.real, value.real};
  const auto exact = static_cast<long double>(integer_value(type, value));
  return {exact, exact};
}

Range hull(const Range &a, const Range &b) {
  return {std::min(a.lo, b.lo), std::max(a.hi, b.hi), a.may_be_nan || b.may_be_nan};
}

Type narrowest_type(Type type, const Range &range) {
  if (!is_integer(type)) return type;
  for (int bytes = 1; bytes < bytes_of(type); bytes *= 2) {
    const Type narrow = integer_type(bytes, range.lo < 0);
    if (range.fits(narrow)) return narrow;
  }
  return type;
}

Range unwrapped_range(Op op, Type type, std::span<const Range> args) {
  const Range &a = args[0];
  const Range &b = args.back();
  switch (op) {
    case Op::Neg: return {-a.hi, -a.lo};
    case Op::BitNot: return {-a.hi - 1, -a.lo - 1};
    case Op::Add: return {a.lo + b.lo, a.hi + b.hi};
    case Op::Sub: return {a.lo - b.hi, a.hi - b.lo};
    case Op::Mul: return corners(a, b, std::multiplies<>());
    case Op::Div: return floor_quotient(a, b);
    case Op::Mod:
      if (a.lo >= 0 && b.lo >= 0) return {0, std::min(a.hi, std::max(b.hi - 1, 0.0L))};
      return {std::min(b.lo + 1, 0.0L), std::max(b.hi - 1, 0.0L)};
    case Op::Shl:
    case Op::Shr: {
      const Range counts{0, bits_of(type) - 1.0L};
      const Range count = b.within(counts) ? b : counts;
      const Range scale{std::exp2(count.lo), std::exp2(count.hi)};
      return op == Op::Shl ? corners(a, scale, std::multiplies<>()) : floor_quotient(a, scale);
    }
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return bitwise(op, a, b);
    case Op::Min:
    case Op::Max: return extremum(op, a, b);
    case Op::Abs: return magnitude(a);
    case Op::AbsDiff: return magnitude({a.lo - b.hi, a.hi - b.lo});
    case Op::Popcount:
    case Op::Clz: return {0, static_cast<long double>(bits_of(type))};
    default: return is_index_remap(op) ? Range{0, std::max(b.hi - 1, 0.0L)} : Range::of_type(type);
  }
}

Range apply(Op op, Type result, Type operand, std::span<const Range> args) {
  if (result == Type::Bool) return {0, 1};
  if (op == Op::Select) return hull(args[1], args[2]);
  if (op == Op::Cast || op == Op::SatCast) return cast_range(op, result, operand, args[0]);
  if (is_float(result)) return float_range(op, result, args);
  const Range exact = unwrapped_range(op, result, args);
  return exact.fits(result) ? exact : Range::of_type(result);
}

}  // namespace sluice
