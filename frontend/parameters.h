// What a pipeline's parameter list declares, whether C calls it or another pipeline does.
#pragma once

#include "frontend/scope.h"

namespace sluice {

/// The type of a scalar or of an array's elements, or else an imported type.
std::variant<Type, CType> type_of(const ast::Definition &parameter, Scope &scope);

/// Declares each size as `value_at` its first axis for which that is not null. The parameters must
/// be declared already.
void declare_sizes(const ast::Callable &source, Scope &scope,
                   const std::function<Expr(size_t parameter, size_t axis)> &value_at);

void require_fixed_sizes(const ast::Callable &source, Scope &scope);

/// What an argument says of its parameter's type.
struct TypeHint {
  /// None if the argument is left out.
  std::optional<Type> type;
  /// An array's elements match exactly, and a literal takes any type.
  enum class Strength : uint8_t { Literal, Scalar, Array } strength = Strength::Array;
};
TypeHint hint_of(const Value &scalar);
TypeHint hint_of(const ArraySymbol &array, const Program &program);
/// Declares the type parameters, from a hint for each parameter.
void declare_types(const ast::Callable &callee, const std::vector<TypeHint> &hints,
                   const Span &call, Scope &scope);
/// The constant that `value` gives a `const` parameter.
Value constant_argument(const ast::Definition &parameter, Type type, const Value &value,
                        const Program &program);
/// As in "the parameter 'p' of 'f' `what`".
InputError bad_argument(const ast::Callable &callee, const ast::Definition &parameter,
                        const Span &argument, std::string_view what);
/// For the error that says where a recursion went on too long.
InputError endless_recursion(const ast::Expr &call);

}  // namespace sluice
