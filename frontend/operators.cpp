#include "frontend/operators.h"

#include <fmt/format.h>

#include <algorithm>

#include "frontend/float_widths.h"
#include "frontend/syntax/lexer.h"
#include "ir/diagnostics/diagnostic.h"

namespace sluice {
namespace {

bool all_untyped(std::span<const Value> operands) {
  return std::ranges::none_of(operands, [](const Value &value) { return value.typed != nullptr; });
}

Type common_type(std::span<const Value> operands, const Span &span) {
  std::ranges::for_each(operands, require_number);
  const auto has = [&](Type type) {
    return std::ranges::any_of(
        operands, [&](const Value &value) { return value.typed && value.typed->type == type; });
  };
  if (std::ranges::any_of(operands, &Value::is_floating))
    return has(Type::F64) ? Type::F64 : Type::F32;
  if (!has(Type::U32) && !has(Type::U64)) return has(Type::I64) ? Type::I64 : Type::I32;
  const Type type = has(Type::U64) ? Type::U64 : Type::U32;
  for (const Value &value : operands) {
    if (value.typed && is_signed_integer(value.typed->type)) {
      Diagnostic error = error_at(Code::MixedSigns, span,
                                  fmt::format("this mixes {} with {}; cast one of them",
                                              name_of(type), name_of(value.typed->type)));
      for (const Value &operand : operands) {
        if (operand.typed)
          error.label(operand.span, fmt::format("this is {}", name_of(operand.typed->type)));
      }
      throw InputError(error);
    }
  }
  return type;
}

/// The operands' own type if they share one, and otherwise their common type.
Type kept_type(std::span<const Value> operands, const Span &span) {
  for (const Value &candidate : operands) {
    if (!candidate.typed) continue;
    const Type type = candidate.typed->type;
    const auto agrees = [&](const Value &value) {
      return value.typed ? value.typed->type == type : fits(value, type);
    };
    if (std::ranges::all_of(operands, agrees)) return type;
  }
  return common_type(operands, span);
}

Value finish(Op op, Exprs args, const Span &span) {
  Node node = *make(op, std::move(args));
  node.span = span;
  return typed_value(fold(make(std::move(node))), span);
}

Value in_type(Op op, Type type, std::span<const Value> operands, const Span &span) {
  Exprs args;
  for (const Value &operand : operands) args.push_back(with_type(operand, type));
  return finish(op, std::move(args), span);
}

Value compare(Op op, const std::vector<Value> &operands, const Span &span) {
  const Value &a = operands[0];
  const Value &b = operands[1];
  if (a.is_bool() && b.is_bool() && (op == Op::Eq || op == Op::Ne))
    return in_type(op, Type::Bool, operands, span);
  if (!a.is_literal() || !b.is_literal())
    return in_type(op, common_type(operands, span), operands, span);
  if (a.is_real || b.is_real) return in_type(op, Type::F64, operands, span);
  return finish(op, {integer(std::clamp<Int128>(a.integer - b.integer, -1, 1)), integer(0)}, span);
}

Value shift(Op op, std::vector<Value> operands, const Span &span) {
  for (const Value &operand : operands) require_integer(operand, "an operand of a shift");
  const Value &count = operands[1];
  if (all_untyped(operands) && count.is_literal())
    return untyped_operation(op, std::move(operands), span);
  const Type type = promoted(operands[0].natural_type());
  const Expr bits = count.is_literal() ? integer(floor_mod(count.integer, bits_of(type)))
                                       : with_type(count, promoted(count.natural_type()));
  return finish(op, {with_type(operands[0], type), bits}, span);
}

Value select(std::vector<Value> operands, const Span &span) {
  require_bool(operands[0]);
  const std::span<const Value> arms = std::span(operands).subspan(1);
  if (all_untyped(arms)) return untyped_operation(Op::Select, std::move(operands), span);
  const Type type = kept_type(arms, span);
  return finish(Op::Select, {operands[0].typed, with_type(arms[0], type), with_type(arms[1], type)},
                span);
}

/// Folds the operands from the left, each with its own Min or Max.
Value extremum(std::initializer_list<Op> ops, const std::vector<Value> &operands,
               const Span &span) {
  std::ranges::for_each(operands, require_number);
  const bool untyped = all_untyped(operands);
  const Type type = kept_type(operands, span);
  const Type work = type == Type::F16 ? Type::F32 : type;
  const auto operand = [&](size_t i) {
    return untyped ? operands[i] : typed_value(with_type(operands[i], type), span);
  };
  Value result = operand(0);
  size_t next = 1;
  for (const Op op : ops) {
    const std::vector pair{result, operand(next++)};
    result = untyped ? untyped_operation(op, pair, span) : in_type(op, work, pair, span);
  }
  return untyped ? result : typed_value(cast(type, result.typed), span);
}

Value arithmetic(Op op, std::vector<Value> operands, const Span &span) {
  const bool is_bitwise = op >= Op::BitAnd && op <= Op::BitNot;
  if (is_bitwise && op != Op::BitNot && std::ranges::all_of(operands, &Value::is_bool))
    return in_type(op, Type::Bool, operands, span);
  if (is_bitwise || op == Op::Mod) {
    for (const Value &operand : operands)
      require_integer(operand, fmt::format("an operand of '{}'", name_of(op)));
  }
  if (all_untyped(operands)) return untyped_operation(op, std::move(operands), span);
  return in_type(op, common_type(operands, span), operands, span);
}

Value operation(Op op, std::vector<Value> operands, const Span &span) {
  if (is_comparison(op)) return compare(op, operands, span);
  switch (op) {
    case Op::And:
    case Op::Or:
    case Op::Not:
      std::ranges::for_each(operands, require_bool);
      return in_type(op, Type::Bool, operands, span);
    case Op::Select: return select(std::move(operands), span);
    case Op::Shl:
    case Op::Shr: return shift(op, std::move(operands), span);
    case Op::Min:
    case Op::Max: return extremum({op}, operands, span);
    default: break;
  }
  if (op != Op::Add || operands.size() == 2) return arithmetic(op, std::move(operands), span);
  return operands[0].typed ? typed_value(with_type(operands[0], common_type(operands, span)), span)
                           : operands[0];
}

std::vector<Op> functions() {
  std::vector<Op> ops{Op::IsNan};
  for (auto i = static_cast<int>(Op::Min); i <= static_cast<int>(Op::Lerp); i++)
    ops.push_back(static_cast<Op>(i));
  return ops;
}

std::optional<Op> function_named(const std::string &name) {
  for (const Op op : functions()) {
    if (name_of(op) == name) return op;
  }
  return std::nullopt;
}

std::optional<Type> cast_named(const std::string &name) {
  if (!name.starts_with("sat_")) return scalar_type_named(name);
  const std::optional<Type> type = scalar_type_named(name.substr(4));
  return type && is_integer(*type) ? type : std::nullopt;
}

size_t arity_of(Op op) {
  if (op == Op::Fma || op == Op::Lerp) return 3;
  return op == Op::Min || op == Op::Max || op == Op::AbsDiff || op == Op::Pow || op == Op::Atan2
             ? 2
             : 1;
}

Value function(Op op, std::vector<Value> operands, const Span &span) {
  if (op == Op::Min || op == Op::Max || op == Op::Abs)
    return operation(op, std::move(operands), span);
  if (op == Op::Popcount || op == Op::Clz)
    require_integer(operands[0], fmt::format("the operand of '{}'", name_of(op)));
  const Type type = common_type(operands, span);
  if (is_float(type)) return in_type(op, type, operands, span);
  if (is_transcendental(op)) return in_type(op, Type::F32, operands, span);

  for (Value &operand : operands) operand = typed_value(with_type(operand, type), span);
  const auto apply = [&](Op inner, const Value &a, const Value &b) {
    return finish(inner, {a.typed, b.typed}, span);
  };
  switch (op) {
    case Op::IsNan: return typed_value(integer(0, Type::Bool), span);
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Trunc: return operands[0];
    case Op::Fma: return apply(Op::Add, apply(Op::Mul, operands[0], operands[1]), operands[2]);
    case Op::Lerp:
      return apply(Op::Add, operands[0],
                   apply(Op::Mul, operands[2], apply(Op::Sub, operands[1], operands[0])));
    default: return in_type(op, type, operands, span);
  }
}

}  // namespace

void require_bool(const Value &value) {
  if (!value.is_bool())
    throw InputError(
        Code::WrongType, value.span,
        fmt::format("expected a bool, found {}; compare it with 0", name_of(value.natural_type())));
}

void require_number(const Value &value) {
  if (value.is_bool())
    throw InputError(Code::WrongType, value.span,
                     "a bool is not a number; write i32(...) to get 0 or 1");
}

void require_integer(const Value &value, std::string_view role) {
  require_number(value);
  if (value.is_floating())
    throw InputError(
        Code::WrongType, value.span,
        fmt::format("{} must be an integer, not {}", role, name_of(value.natural_type())));
}

Value apply_operator(Op op, std::vector<Value> operands, const Span &span) {
  const auto is_exact = [](const Value &value) { return !value.typed || value.is_bool(); };
  if (std::ranges::all_of(operands, is_exact)) return operation(op, std::move(operands), span);
  return at_both_widths(std::move(operands), [&](std::vector<Value> each) {
    return operation(op, std::move(each), span);
  });
}

bool is_builtin(const std::string &name) {
  return name == "clamp" || function_named(name) || cast_named(name);
}

std::vector<std::string> builtin_names() {
  std::vector<std::string> names{"clamp"};
  for (const Op op : functions()) names.emplace_back(name_of(op));
  for (const std::string &type : scalar_type_names()) {
    if (cast_named("sat_" + type)) names.push_back("sat_" + type);
  }
  return names;
}

Value apply_builtin(const std::string &name, std::vector<Value> operands, const Span &span) {
  const auto takes = [&](size_t count) {
    if (operands.size() != count)
      throw InputError(Code::ArgumentCount, span,
                       fmt::format("'{}' takes {} argument{}, not {}", name, count,
                                   count == 1 ? "" : "s", operands.size()));
  };
  if (const std::optional<Type> type = cast_named(name)) {
    takes(1);
    Node converted =
        *explicit_cast(operands[0], *type, name.starts_with("sat_") ? Op::SatCast : Op::Cast);
    if (converted.op != Op::Read) converted.span = span;
    return typed_value(make(std::move(converted)), span);
  }
  if (const std::optional<Op> op = function_named(name)) {
    takes(arity_of(*op));
    return at_both_widths(std::move(operands), [&](std::vector<Value> each) {
      return function(*op, std::move(each), span);
    });
  }
  takes(3);
  return at_both_widths(std::move(operands), [&](const std::vector<Value> &each) {
    return extremum({Op::Max, Op::Min}, each, span);
  });
}

}  // namespace sluice
