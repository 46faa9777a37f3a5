#include "frontend/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/diagnostics/diagnostic_codes.h"

namespace sluice {
namespace {

double real_of(const Value &literal) {
  return literal.is_real ? literal.real : static_cast<double>(literal.integer);
}

Int128 exact_integer(Op op, Int128 a, Int128 b, const Span &span) {
  Int128 result = 0;
  bool overflows = false;
  if ((op == Op::Shl || op == Op::Shr) && b < 0)
    throw InputError(Code::DoesNotFit, span, "this shifts a literal by a negative count");
  constexpr Int128 widest_shift = 126;
  switch (op) {
    case Op::Neg: overflows = __builtin_sub_overflow(0, a, &result); break;
    case Op::Add: overflows = __builtin_add_overflow(a, b, &result); break;
    case Op::Sub: overflows = __builtin_sub_overflow(a, b, &result); break;
    case Op::Mul: overflows = __builtin_mul_overflow(a, b, &result); break;
    case Op::Shl:
      overflows = b > widest_shift || __builtin_mul_overflow(a, Int128{1} << b, &result);
      break;
    case Op::Shr: return a >> std::min(b, widest_shift);
    case Op::Div: return floor_div(a, b);
    case Op::Mod: return floor_mod(a, b);
    case Op::BitAnd: return a & b;
    case Op::BitOr: return a | b;
    case Op::BitXor: return a ^ b;
    case Op::BitNot: return ~a;
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    default: return a < 0 ? -a : a;
  }
  const Int128 limit = Int128{1} << widest_shift;
  if (overflows || result >= limit || result <= -limit)
    throw InputError(Code::DoesNotFit, span, "this constant is too large to compute");
  return result;
}

Value fold_literals(Op op, const Value &a, const Value &b, const Span &span) {
  if (!a.is_real && !b.is_real)
    return integer_literal(exact_integer(op, a.integer, b.integer, span), span);
  const std::array reals{Scalar{.real = real_of(a)}, Scalar{.real = real_of(b)}};
  return real_literal(apply(op, Type::F64, Type::F64, reals.data()).real, span);
}

Expr literal_as(const Value &literal, Type type, Op op) {
  Node node{.type = type, .span = literal.span};
  if (literal.is_real) {
    node.value = scalar_from_real(type, literal.real);
  } else {
    node.value = scalar_from_integer(
        type, op == Op::SatCast
                  ? std::clamp(literal.integer, lowest_integer(type), highest_integer(type))
                  : literal.integer);
  }
  if (literal.label && fits(literal, type)) node.vars = {literal.label};
  return make(std::move(node));
}

/// Converts an untyped value as the cast `op` would.
Expr untyped_as(const Value &value, Type type, Op op) {
  if (value.is_literal()) return literal_as(value, type, op);
  if (value.op == Op::Select) {
    return make(Op::Select, {value.parts[0].typed, untyped_as(value.parts[1], type, op),
                             untyped_as(value.parts[2], type, op)});
  }
  Type work = type == Type::F64 ? Type::F64 : Type::F32;
  if (!value.is_real) {
    const auto small = [](const Value &part) { return part.range.fits(Type::I32); };
    work = small(value) && std::ranges::all_of(value.parts, small) ? Type::I32 : Type::I64;
  }
  Exprs operands;
  for (const Value &part : value.parts) operands.push_back(with_type(part, work));
  return cast(type, make(value.op, std::move(operands)), op);
}

/// Of a typed value's forms, the one to convert to `type`.
const Expr &form_for(const Value &value, Type type) {
  if (value.wide && type == Type::F64) return value.wide;
  if (value.beyond_f32)
    throw InputError(Code::DoesNotFit, *value.beyond_f32, "this value does not fit f32");
  return value.typed;
}

}  // namespace

Value typed_value(const Expr &e, const Span &span) { return {.typed = e, .span = span}; }

Value integer_literal(Int128 value, const Span &span) {
  return {.span = span, .integer = value, .range = Range::between(value, value)};
}

Value real_literal(double value, const Span &span) {
  return {.span = span, .is_real = true, .real = value};
}

Value untyped_operation(Op op, std::vector<Value> operands, const Span &span) {
  const bool is_real = std::ranges::any_of(operands, &Value::is_floating);
  if (op == Op::Select) {
    if (const auto test = as_integer(operands[0].typed)) {
      const Value &chosen = operands[*test != 0 ? 1 : 2];
      return is_real && chosen.is_literal() ? real_literal(real_of(chosen), span) : chosen;
    }
    const Range range = hull(operands[1].range, operands[2].range);
    return {
        .span = span, .is_real = is_real, .op = op, .parts = std::move(operands), .range = range};
  }
  const auto literals = static_cast<size_t>(std::ranges::count_if(operands, &Value::is_literal));
  if (literals == operands.size())
    return fold_literals(op, operands.front(), operands.back(), span);

  // Moving the operation into both arms of a lone `?:` keeps it exact, and costs nothing at run
  // time.
  const auto choice = std::ranges::find(operands, Op::Select, &Value::op);
  if (choice != operands.end() && literals + 1 == operands.size()) {
    std::vector<Value> arms = choice->parts;
    for (size_t arm = 1; arm <= 2; arm++) {
      *choice = arms[arm];
      arms[arm] = untyped_operation(op, operands, span);
    }
    return untyped_operation(Op::Select, std::move(arms), span);
  }
  const std::array ranges{operands.front().range, operands.back().range};
  return {.span = span,
          .is_real = is_real,
          .op = op,
          .parts = std::move(operands),
          .range = unwrapped_range(op, Type::I64, ranges)};
}

bool fits(const Value &value, Type type) {
  if (!is_float(type)) return type != Type::Bool && !value.is_real && value.range.fits(type);
  if (!value.is_literal()) return true;
  return std::isinf(scalar_from_real(type, real_of(value)).real) == std::isinf(real_of(value));
}

std::optional<Span> literal_beyond_f32(const Value &value) {
  if (value.typed) return value.beyond_f32;
  if (value.is_literal()) return fits(value, Type::F32) ? std::nullopt : std::optional(value.span);
  return std::nullopt;
}

Expr with_type(const Value &value, Type type) {
  if (value.typed) return cast(type, form_for(value, type));
  if (!fits(value, type)) {
    throw InputError(
        Code::DoesNotFit, value.span,
        fmt::format("{} does not fit {}",
                    value.is_literal() && !value.is_real ? to_string(value.integer) : "this value",
                    name_of(type)));
  }
  return untyped_as(value, type, Op::Cast);
}

Expr stored_as(const Value &value, Type type) {
  if (value.typed && !holds_all(type, value.typed->type)) {
    const std::string_view name = name_of(type);
    const std::string casts =
        is_integer(type) && is_integer(value.typed->type)
            ? fmt::format("{0}(...) to wrap or sat_{0}(...) to saturate", name)
            : fmt::format("{}(...)", name);
    throw InputError(Code::NeedsCast, value.span,
                     fmt::format("this is {}, which {} cannot always hold; write {}",
                                 name_of(value.typed->type), name, casts));
  }
  return with_type(value, type);
}

Expr explicit_cast(const Value &value, Type type, Op op) {
  if (!value.typed) return untyped_as(value, type, op);
  if (type == Type::Bool && !value.is_bool()) {
    const Type wide = promoted(value.typed->type);
    return fold(make(Op::Ne, {with_type(value, wide), integer(0, wide)}));
  }
  // From a float both casts saturate, so the IR needs only one of them.
  return cast(type, form_for(value, type), is_integer(value.typed->type) ? op : Op::Cast);
}

}  // namespace sluice
