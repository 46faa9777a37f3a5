#include "frontend/definitions.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "frontend/entry_values.h"
#include "frontend/float_widths.h"
#include "frontend/operators.h"
#include "frontend/scope.h"

namespace sluice {
namespace {

void add_elements(Array &table, const ast::Expr &e, size_t axis, Scope &scope) {
  if (axis == table.shape.size()) {
    table.elements.push_back(
        entry_value(scope.program(), stored_as(scope.check(e), table.type), e.span, "a table")
            ->value);
    return;
  }
  const int64_t extent = table.shape[axis]->value.integer;
  if (e.kind != ast::Expr::Kind::Table)
    throw InputError(Code::BadShape, e.span, fmt::format("expected a list of {} in [ ]", extent));
  if (std::ssize(e.args) != extent)
    throw InputError(Code::BadShape, e.span,
                     fmt::format("this list has {} items, but the shape of '{}' says {}",
                                 e.args.size(), table.name, extent));
  for (const ast::Expr &item : e.args) add_elements(table, item, axis + 1, scope);
}

Symbol check_table(const ast::Definition &source, Type type, Scope &scope) {
  Array table{.kind = Array::Kind::Table,
              .name = source.name.text,
              .type = type,
              .borders = scope.borders(source, type),
              .comment = source.comment,
              .span = source.name.span};
  for (const ast::Expr &extent : source.shape) {
    const Value value = scope.check(extent);
    require_integer(value, "an extent");
    table.shape.push_back(cast(Type::I32,
                               entry_value(scope.program(), with_type(value, value.natural_type()),
                                           extent.span, "an extent"),
                               Op::SatCast));
  }
  add_elements(table, source.value, 0, scope);
  return ArraySymbol{scope.program().add(std::move(table))};
}

}  // namespace

Symbol check_constant(const ast::Definition &source, FileScope &file) {
  Scope scope(file);
  if (!source.shape.empty()) return check_table(source, scope.type_of(source), scope);
  if (source.value.kind == ast::Expr::Kind::Table) {
    throw InputError(Code::BadShape, source.name.span,
                     fmt::format("a table needs a type and a shape, as in 'const {}: i32[{}]'",
                                 source.name.text, source.value.args.size()));
  }
  Value value = scope.check(source.value);
  const Type type = source.type ? scope.type_of(source) : value.natural_type();
  scope.borders(source, type);
  const Var label = std::make_shared<Variable>(
      Variable{.name = source.name.text, .type = type, .comment = source.comment});
  if (value.is_literal() && !source.type) {
    value.label = label;
    return value;
  }
  const auto computed = [&](const Expr &e) {
    const Scalar result = entry_value(scope.program(), e, value.span, "a constant")->value;
    return make({.type = e->type, .vars = {label}, .value = result});
  };
  if (source.type) return typed_value(computed(stored_as(value, type)), value.span);
  return named(value, computed);
}

}  // namespace sluice
