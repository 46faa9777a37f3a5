#include "frontend/parameters.h"

#include <fmt/format.h>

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

std::variant<Type, CType> type_of(const ast::Definition &parameter, FileScope &file) {
  if (!parameter.c_type) return parameter.type.value_or(Type::I32);
  CType type = file.imported_type(*parameter.c_type);
  if (type.scalar) return *type.scalar;
  if (parameter.is_output && !type.is_struct)
    throw InputError(
        Code::WrongKind, parameter.name.span,
        fmt::format("'{}' is neither a scalar nor a struct, so it can only be an 'in' parameter",
                    type.spelling));
  return type;
}

void declare_sizes(const ast::Pipeline &source, Scope &scope,
                   const std::function<Expr(size_t parameter, size_t axis)> &value_at) {
  for (size_t i = 0; i < source.parameters.size(); i++) {
    const std::vector<ast::Expr> &extents = source.parameters[i].shape;
    for (size_t axis = 0; axis < extents.size(); axis++) {
      if (scope.introduces(extents[axis], "a size"))
        scope.declare(extents[axis].name, typed_value(value_at(i, axis), extents[axis].span));
    }
  }
  for (const ast::Definition &parameter : source.parameters) {
    for (const ast::Expr &extent : parameter.shape) require_known_sizes(extent, scope);
  }
}

}  // namespace sluice
