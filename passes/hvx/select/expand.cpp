#include "passes/hvx/select/expand.h"

#include <fmt/format.h>

#include <bit>

#include "passes/hvx/select/lanes.h"

namespace sluice::hvx {
namespace {

constexpr int64_t halfword = 1 << 16;

Expr with_constant(Op op, const Expr &e, Int128 value) {
  if (op == Op::Shr && value == 0) return e;
  return make(op, {e, integer(value, op == Op::Shr || op == Op::Shl ? Type::I32 : e->type)});
}

class Expander {
 public:
  explicit Expander(Values &values) : values_(values), ranges_(values.ranges) {}

  Expr run(const Expr &e) {
    const Expr &first = e->args[0];
    switch (e->op) {
      case Op::Div:
      case Op::Mod: return division(e);
      case Op::SatCast: return saturation(e);
      case Op::Min:
      case Op::Max:
      case Op::AbsDiff:
        return with_variable("first", first, [&](const Expr &a) {
          return with_variable("second", e->args[1], [&](const Expr &b) {
            if (e->op == Op::AbsDiff)
              return make(Op::Sub, {make(Op::Max, {a, b}), make(Op::Min, {a, b})});
            return make(Op::Select, {make(e->op == Op::Min ? Op::Lt : Op::Gt, {a, b}), a, b});
          });
        });
      case Op::Popcount:
        if (bytes_of(e->type) == 8 && !ranges_.of(first).fits(Type::U32)) break;
        if (ranges_.of(first).fits(Type::U16)) throw NeedsByteLanes();
        return with_variable("bits", cast(Type::U32, first), [&](const Expr &bits) {
          return cast(
              e->type,
              make(Op::Add, {make(Op::Popcount, {with_constant(Op::Shr, bits, 16)}),
                             make(Op::Popcount, {with_constant(Op::BitAnd, bits, halfword - 1)})}));
        });
      case Op::ClampIndex:
        return make(Op::Min, {with_constant(Op::Max, first, 0),
                              make_exact(Op::Sub, {e->args[1], integer(1)})});
      case Op::MirrorIndex:
      case Op::ReflectIndex:
      case Op::WrapIndex:
        throw Obstacle{"it applies a border other than clamp or constant to a computed index"};
      default: break;
    }
    throw Obstacle{"it needs 64-bit lanes"};
  }

 private:
  /// Gives `body` a variable that holds `value`, so that it is computed once.
  Expr with_variable(const std::string &name, const Expr &value, const Rewriter &body) {
    if (value->op == Op::Variable || !values_.varies(value)) return body(value);
    const Var var = ranges_.variable_for(name, value);
    values_.add_varying(var);
    return let(var, value, body(value_of(var)));
  }

  Expr saturation(const Expr &e) {
    Expr value = e->args[0];
    const Range range = ranges_.of(value);
    const Range all = Range::of_type(e->type);
    if (range.lo < all.lo) value = with_constant(Op::Max, value, lowest_integer(e->type));
    if (range.hi > all.hi) value = with_constant(Op::Min, value, highest_integer(e->type));
    return cast(e->type, value);
  }

  /// For a dividend from 0 to `most`, which is below 2^31.
  Expr multiply_by_reciprocal(const Expr &dividend, Int128 most, int64_t divisor) {
    const bool is_short = most < halfword;
    const int bits = is_short ? 16 : 32;
    // Rounding the reciprocal up is exact while the error, summed over the dividend, stays below 1.
    int shift = bits;
    const auto reciprocal = [&] { return ((Int128{1} << shift) + divisor - 1) / divisor; };
    while ((reciprocal() * divisor - (Int128{1} << shift)) * most >= Int128{1} << shift) shift++;
    const auto high_part = [&](const Expr &value, Int128 factor) {
      const Expr product =
          with_constant(Op::Mul, cast(is_short ? Type::U32 : Type::I64, value), factor);
      return cast(Type::I64, with_constant(Op::Shr, product, bits));
    };
    if (reciprocal() <= highest_integer(is_short ? Type::U16 : Type::I32))
      return with_constant(Op::Shr, high_part(dividend, reciprocal()), shift - bits);
    return with_variable("dividend", dividend, [&](const Expr &value) {
      const Expr high = high_part(value, reciprocal() - (Int128{1} << bits));
      return with_constant(Op::Shr, make(Op::Add, {high, cast(Type::I64, value)}), shift - bits);
    });
  }

  Expr quotient(const Expr &dividend, int64_t divisor) {
    const Range range = ranges_.of(dividend);
    const Type type = dividend->type;
    // Adding a multiple of the divisor makes the dividend unsigned.
    const Int128 bias = range.lo < 0 ? -floor_div(static_cast<Int128>(range.lo), divisor) : 0;
    const Int128 most = static_cast<Int128>(range.hi) + bias * divisor;
    if (most <= highest_integer(Type::I32)) {
      const Expr positive = bias == 0 ? dividend : with_constant(Op::Add, dividend, bias * divisor);
      const Expr result = cast(type, multiply_by_reciprocal(positive, most, divisor));
      return bias == 0 ? result : with_constant(Op::Sub, result, bias);
    }
    if (!range.fits(Type::I32) && !range.fits(Type::U32)) throw Obstacle{"it needs 64-bit lanes"};
    return with_variable(
        "dividend", cast(range.lo < 0 ? Type::I32 : Type::U32, dividend), [&](const Expr &value) {
          if (range.lo < 0) {
            // Flipping a negative number's bits, before and after, rounds its quotient down.
            return with_variable("sign", with_constant(Op::Shr, value, 31), [&](const Expr &sign) {
              const Expr positive =
                  with_constant(Op::BitAnd, make(Op::BitXor, {value, sign}), INT32_MAX);
              return cast(type, make(Op::BitXor, {quotient(positive, divisor), sign}));
            });
          }
          const Expr doubled =
              with_constant(Op::Mul, quotient(with_constant(Op::Shr, value, 1), divisor), 2);
          return with_variable("estimate", doubled, [&](const Expr &estimate) {
            const Expr rest = make(Op::Sub, {value, with_constant(Op::Mul, estimate, divisor)});
            return cast(
                type,
                make(Op::Add, {estimate, cast(Type::U32, with_constant(Op::Ge, rest, divisor))}));
          });
        });
  }

  Expr division(const Expr &e) {
    const Expr &dividend = e->args[0];
    const int64_t divisor = as_integer(e->args[1]).value_or(0);
    if (divisor <= 0 || divisor > INT32_MAX)
      throw Obstacle{"it divides by something other than a positive 32-bit constant"};
    if (std::has_single_bit(static_cast<uint64_t>(divisor))) {
      return e->op == Op::Mod ? with_constant(Op::BitAnd, dividend, divisor - 1)
                              : with_constant(Op::Shr, dividend,
                                              std::countr_zero(static_cast<uint64_t>(divisor)));
    }
    if (e->op == Op::Div) return quotient(dividend, divisor);
    return with_variable("dividend", dividend, [&](const Expr &value) {
      return make(Op::Sub,
                  {value, with_constant(Op::Mul, with_constant(Op::Div, value, divisor), divisor)});
    });
  }

  Values &values_;
  Ranges &ranges_;
};

}  // namespace

Expr expand(const Expr &e, Values &values) { return Expander(values).run(e); }

}  // namespace sluice::hvx
