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
      case Op::WrapIndex: return make(Op::Mod, e->args);
      case Op::MirrorIndex:
      case Op::ReflectIndex: return folded_back(e);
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

  /// An index that goes back and forth, in unsigned words, which hold any period.
  Expr folded_back(const Expr &e) {
    const int repeats = e->op == Op::ReflectIndex ? 1 : 0;
    const Expr extent = cast(Type::U32, e->args[1]);
    const Expr period =
        with_constant(Op::Mul, repeats == 1 ? extent : with_constant(Op::Sub, extent, 1), 2);
    return with_variable("index", e->args[0], [&](const Expr &index) {
      const Expr size = repeats == 1 ? make(Op::BitXor, {index, with_constant(Op::Shr, index, 31)})
                                     : make(Op::Abs, {index});
      return with_variable(
          "phase", make(Op::Mod, {cast(Type::U32, size), period}), [&](const Expr &phase) {
            const Expr back = make(Op::Sub, {with_constant(Op::Sub, period, repeats), phase});
            return cast(Type::I32, make(Op::Select, {make(Op::Lt, {phase, extent}), phase, back}));
          });
    });
  }

  /// In terms of a quotient of unsigned words. Flipping the bits of a negative one, before and
  /// after, rounds it down.
  Expr quotient_of_variables(const Expr &a, const Expr &b) {
    const auto has_words = [&](const Expr &e) {
      return ranges_.of(e).fits(Type::I32) || ranges_.of(e).fits(Type::U32);
    };
    const bool are_unsigned = ranges_.of(a).lo >= 0 && ranges_.of(b).lo >= 0;
    if (!has_words(a) || !has_words(b) || (!are_unsigned && a->type != Type::I32))
      throw Obstacle{"it needs 64-bit lanes"};
    const auto divided = [&](const Expr &top, const Expr &bottom) {
      return cast(a->type, make(Op::Div, {cast(Type::U32, top), cast(Type::U32, bottom)}));
    };
    if (are_unsigned) return divided(a, b);
    const Expr below = with_constant(Op::Shr, b, 31);
    const bool may_be_below = ranges_.of(b).lo < 0;
    // -a / -b is the same. Only the least a has no opposite, but as an unsigned word it is right.
    const Expr top = may_be_below ? make(Op::Sub, {make(Op::BitXor, {a, below}), below}) : a;
    Expr sign =
        may_be_below
            ? make(Op::Neg,
                   {cast(Type::I32, make(Op::Gt, {make(Op::BitXor, {a, make(Op::BitNot, {below})}),
                                                  make(Op::BitNot, {below})}))})
            : with_constant(Op::Shr, a, 31);
    if (ranges_.of(b).lo <= 0)
      sign =
          make(Op::BitAnd, {sign, make(Op::Neg, {cast(Type::I32, with_constant(Op::Ne, b, 0))})});
    return with_variable("sign", sign, [&](const Expr &flips) {
      return make(
          Op::BitXor,
          {divided(make(Op::BitXor, {top, flips}), may_be_below ? make(Op::Abs, {b}) : b), flips});
    });
  }

  Expr division_by_variable(const Expr &e) {
    return with_variable("dividend", e->args[0], [&](const Expr &a) {
      return with_variable("divisor", e->args[1], [&](const Expr &b) {
        if (e->op == Op::Div) return quotient_of_variables(a, b);
        const Expr rest = make(Op::Sub, {a, make(Op::Mul, {quotient_of_variables(a, b), b})});
        return ranges_.of(b).lo > 0
                   ? rest
                   : make(Op::Select, {with_constant(Op::Eq, b, 0), integer(0, e->type), rest});
      });
    });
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
    if (e->args[1]->op != Op::Constant) return division_by_variable(e);
    if (divisor <= 0 || divisor > INT32_MAX)
      throw Obstacle{"it divides by a constant that is no positive 32-bit number"};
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
