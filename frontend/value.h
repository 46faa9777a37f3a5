// Values while types are being worked out, and the rules that give a literal its type.
#pragma once

#include <optional>
#include <vector>

#include "ir/expr.h"

namespace sluice {

/// A typed expression, or literals that take their type from where they are used.
struct Value {
  /// Null while the value is untyped.
  Expr typed;
  Span span;
  /// For an f32 that has no width of its own: the same, computed in f64.
  Expr wide;
  /// A literal in it that only `wide` can hold.
  std::optional<Span> beyond_f32;

  bool is_real = false;
  /// Constant, or an operation on `parts`, which a `?:` with a run-time test keeps from folding.
  Op op = Op::Constant;
  std::vector<Value> parts;
  Int128 integer = 0;
  double real = 0;
  /// Of an untyped integer.
  Range range;
  /// The `const` that it is, if any.
  Var label;

  [[nodiscard]] bool is_literal() const { return !typed && op == Op::Constant; }
  [[nodiscard]] bool is_floating() const { return typed ? is_float(typed->type) : is_real; }
  [[nodiscard]] bool is_bool() const { return typed && typed->type == Type::Bool; }
  /// Its type if there is nothing else to go by.
  [[nodiscard]] Type natural_type() const {
    if (typed) return typed->type;
    return is_real ? Type::F32 : Type::I32;
  }
};

Value typed_value(const Expr &e, const Span &span);
Value integer_literal(Int128 value, const Span &span);
Value real_literal(double value, const Span &span);
/// An operation on untyped operands, computed exactly. A Select's test is typed.
Value untyped_operation(Op op, std::vector<Value> operands, const Span &span);

/// Whether an untyped value can take `type`.
bool fits(const Value &value, Type type);
/// A literal that keeps a float with no width from being an f32.
std::optional<Span> literal_beyond_f32(const Value &value);
/// `value` as an operand of type `type`. An untyped one must fit it.
Expr with_type(const Value &value, Type type);
/// `value` stored or passed as `type` without a cast, which must lose nothing.
Expr stored_as(const Value &value, Type type);
/// `value` under a Cast or SatCast that the user wrote.
Expr explicit_cast(const Value &value, Type type, Op op);

}  // namespace sluice
