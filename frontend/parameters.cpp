#include "frontend/parameters.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "frontend/entry_values.h"
#include "frontend/limits.h"

namespace sluice {
namespace {

void require_known_sizes(const ast::Expr &e, Scope &scope) {
  if (e.kind == ast::Expr::Kind::Name && !scope.names_data(e.name) &&
      e.name.text.find('.') == std::string::npos)
    throw InputError(
        Code::UnfixedSize, e.span,
        fmt::format("the size '{}' must stand alone as an extent at least once", e.name.text));
  if (e.kind == ast::Expr::Kind::Reduce) return;
  for (const ast::Expr &arg : e.args) require_known_sizes(arg, scope);
}

}  // namespace

std::variant<Type, CType> type_of(const ast::Definition &parameter, Scope &scope) {
  if (!parameter.type || !parameter.shape.empty() || parameter.is_const ||
      scope.find_type(*parameter.type))
    return scope.type_of(parameter);
  CType type = scope.file().imported_type(*parameter.type);
  if (parameter.is_output && !type.is_struct)
    throw InputError(
        Code::WrongKind, parameter.name.span,
        fmt::format("'{}' is neither a scalar nor a struct, so it can only be an 'in' parameter",
                    type.spelling));
  return type;
}

void declare_sizes(const ast::Callable &source, Scope &scope,
                   const std::function<Expr(size_t parameter, size_t axis)> &value_at) {
  for (size_t i = 0; i < source.parameters.size(); i++) {
    const std::vector<ast::Expr> &extents = source.parameters[i].shape;
    for (size_t axis = 0; axis < extents.size(); axis++) {
      if (const Expr value =
              scope.introduces(extents[axis], "a size") ? value_at(i, axis) : nullptr)
        scope.declare(extents[axis].name, typed_value(value, extents[axis].span));
    }
  }
}

void require_fixed_sizes(const ast::Callable &source, Scope &scope) {
  for (const ast::Definition &parameter : source.parameters) {
    for (const ast::Expr &extent : parameter.shape) require_known_sizes(extent, scope);
  }
}

TypeHint hint_of(const Value &scalar) {
  return {scalar.natural_type(),
          !scalar.typed || scalar.wide ? TypeHint::Strength::Literal : TypeHint::Strength::Scalar};
}

TypeHint hint_of(const ArraySymbol &array, const Program &program) {
  return {program[array.id].type,
          array.wide ? TypeHint::Strength::Literal : TypeHint::Strength::Array};
}

void declare_types(const ast::Callable &callee, const std::vector<TypeHint> &hints,
                   const Span &call, Scope &scope) {
  for (const ast::Name &name : callee.type_parameters) {
    TypeHint best;
    for (const auto &[parameter, hint] : llvm::zip(callee.parameters, hints)) {
      if (!hint.type || !parameter.type || parameter.type->text != name.text) continue;
      const bool is_wider =
          best.type && hint.strength == best.strength &&
          hint.strength != TypeHint::Strength::Array &&
          (holds_all(*hint.type, *best.type) ||
           (hint.strength == TypeHint::Strength::Literal && is_float(*hint.type)));
      if (!best.type || hint.strength > best.strength || is_wider) best = hint;
    }
    if (!best.type)
      throw InputError(error_at(Code::UnknownType, call,
                                fmt::format("no argument has the type '{}' of '{}', so it cannot "
                                            "be inferred; pass one that does, such as the output",
                                            name.text, callee.name.text))
                           .label(name.span, "declared here"));
    scope.declare(name, TypeSymbol{*best.type});
  }
}

Value constant_argument(const ast::Definition &parameter, Type type, const Value &value,
                        const Program &program) {
  const Expr known = expand(program, stored_as(value, type));
  if (known->op != Op::Constant)
    throw InputError(
        error_at(Code::NotEntryValue, value.span,
                 fmt::format("'{}' is a 'const' parameter, so this must be known when compiling; "
                             "pass a literal or a 'const', which -D can change",
                             parameter.name.text))
            .label(parameter.name.span, "declared here"));
  return typed_value(constant(type, known->value), value.span);
}

InputError bad_argument(const ast::Callable &callee, const ast::Definition &parameter,
                        const Span &argument, std::string_view what) {
  return InputError(error_at(Code::BadArgument, argument,
                             fmt::format("the parameter '{}' of '{}' {}", parameter.name.text,
                                         callee.name.text, what))
                        .label(parameter.name.span, "declared here"));
}

InputError endless_recursion(const ast::Expr &call) {
  return {Code::Recursion, call.span,
          fmt::format("'{}' calls itself here, and no constant ends that within {} levels; count "
                      "them down in a 'const' parameter that an 'if' tests, or use a loop",
                      call.name.text, most_levels)};
}

}  // namespace sluice
