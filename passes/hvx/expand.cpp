#include "passes/hvx/expand.h"

#include <bit>

#include "passes/hvx/lanes.h"

namespace sluice::hvx {
namespace {

constexpr int64_t halfword = 1 << 16;

Expr with_constant(Op op, const Expr &e, Int128 value) {
  return make(op, {e, integer(value, op == Op::Shr || op == Op::Shl ? Type::I32 : e->type)});
}

/// Gives `body` a variable that holds `value`, so that it is computed once.
Expr with_variable(const std::string &name, const Expr &value, Ranges &ranges,
                   const std::function<Expr(const Expr &)> &body) {
  if (value->op == Op::Variable) return body(value);
  const Var var = ranges.variable_for(name, value);
  return let(var, value, body(value_of(var)));
}

/// For a u32 of at most `most`, which is below 2^16.
Expr multiply_by_reciprocal(const Expr &dividend, int64_t most, int64_t divisor, Ranges &ranges) {
  // Rounding the reciprocal up is exact while the error, summed over the dividend, stays below 1.
  int shift = 16;
  const auto reciprocal = [&] { return ((int64_t{1} << shift) + divisor - 1) / divisor; };
  while ((reciprocal() * divisor - (int64_t{1} << shift)) * most >= int64_t{1} << shift) shift++;
  if (reciprocal() < halfword)
    return with_constant(Op::Shr, with_constant(Op::Mul, dividend, reciprocal()), shift);
  return with_variable("dividend", dividend, ranges, [&](const Expr &value) {
    const Expr high =
        with_constant(Op::Shr, with_constant(Op::Mul, value, reciprocal() - halfword), 16);
    return with_constant(Op::Shr, make(Op::Add, {high, value}), shift - 16);
  });
}

/// Long division, in digits small enough that a remainder and a digit make a halfword.
Expr divide_in_digits(const Expr &dividend, int64_t divisor, Ranges &ranges) {
  const int digit_bits = 16 - static_cast<int>(std::bit_width(static_cast<uint64_t>(divisor)));
  return with_variable("dividend", dividend, ranges, [&](const Expr &value) {
    return with_variable(
        "leading", with_constant(Op::Shr, value, digit_bits), ranges, [&](const Expr &leading) {
          return with_variable(
              "quotient", with_constant(Op::Div, leading, divisor), ranges,
              [&](const Expr &quotient) {
                const Expr taken = with_constant(Op::Mul, quotient, divisor << digit_bits);
                const Expr rest = cast(Type::U32, cast(Type::U16, make(Op::Sub, {value, taken})));
                return make(Op::Add, {with_constant(Op::Shl, quotient, digit_bits),
                                      with_constant(Op::Div, rest, divisor)});
              });
        });
  });
}

}  // namespace

Expr expand_division(const Expr &e, Ranges &ranges) {
  const Expr &dividend = e->args[0];
  const int64_t divisor = as_integer(e->args[1]).value_or(0);
  if (divisor <= 0) throw Obstacle{"it divides by something other than a positive constant"};
  if (std::has_single_bit(static_cast<uint64_t>(divisor))) {
    return e->op == Op::Mod
               ? with_constant(Op::BitAnd, dividend, divisor - 1)
               : with_constant(Op::Shr, dividend, std::countr_zero(static_cast<uint64_t>(divisor)));
  }
  if (e->op == Op::Mod) {
    return with_variable("dividend", dividend, ranges, [&](const Expr &value) {
      return make(Op::Sub,
                  {value, with_constant(Op::Mul, with_constant(Op::Div, value, divisor), divisor)});
    });
  }
  const Range range = ranges.of(dividend);
  // Adding a multiple of the divisor makes the dividend unsigned.
  const Int128 bias = range.lo < 0 ? -floor_div(static_cast<Int128>(range.lo), divisor) : 0;
  const Int128 most = static_cast<Int128>(range.hi) + bias * divisor;
  if (most > highest_integer(bias == 0 ? Type::U32 : Type::I32) ||
      divisor >= (most < halfword ? halfword : halfword / 4)) {
    throw Obstacle{"it divides numbers that are too large for a 16-bit reciprocal"};
  }
  const Expr positive =
      cast(Type::U32, bias == 0 ? dividend : with_constant(Op::Add, dividend, bias * divisor));
  const Expr quotient = cast(
      e->type, most < halfword
                   ? multiply_by_reciprocal(positive, static_cast<int64_t>(most), divisor, ranges)
                   : divide_in_digits(positive, divisor, ranges));
  return bias == 0 ? quotient : with_constant(Op::Sub, quotient, bias);
}

Expr expand_saturation(const Expr &e, Ranges &ranges) {
  Expr value = e->args[0];
  const Range range = ranges.of(value);
  const Range all = Range::of_type(e->type);
  if (range.lo < all.lo) value = with_constant(Op::Max, value, lowest_integer(e->type));
  if (range.hi > all.hi) value = with_constant(Op::Min, value, highest_integer(e->type));
  return cast(e->type, value);
}

}  // namespace sluice::hvx
