#include "frontend/functions/locals.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/procedures/procedure.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

bool is_inside(const Expr &index, const Expr &extent) {
  return range_of_entry(index).within(Range::between(0, extent->value.integer - 1));
}

}  // namespace

Expr read_local(const LocalSymbol &local, const Exprs &indices) {
  Exprs inside = indices;
  std::vector<std::pair<Expr, Expr>> tests;
  for (const auto &[axis, extent] : llvm::enumerate(local.shape)) {
    if (is_inside(indices[axis], extent)) continue;
    const Border border = local.borders.empty() ? Border{Op::Inside, integer(0, local.var->type)}
                                                : local.borders[axis];
    const Expr applied = fold(make(border.mode, {indices[axis], extent}));
    if (border.outside)
      tests.emplace_back(applied, border.outside);
    else
      inside[axis] = applied;
  }
  Expr value = get(local.var, local.version, inside);
  for (const auto &[test, outside] : llvm::reverse(tests))
    value = make({.op = Op::Select,
                  .type = value->type,
                  .args = {substitute(test, {}, {}), value, outside},
                  .guards = true});
  return value;
}

Expr write_local(const LocalSymbol &local, const Exprs &indices, const Expr &value) {
  Exprs tests;
  for (const auto &[index, extent] : llvm::zip(indices, local.shape)) {
    if (!is_inside(index, extent))
      tests.push_back(make(Op::Inside, {substitute(index, {}, {}), extent}));
  }
  const Expr write = set(local.var, value, indices);
  return tests.empty() ? write : branch(join(Op::And, tests), write, sequence({}));
}

Exprs local_indices(const LocalSymbol &local, const std::vector<ast::Expr> &subscripts,
                    bool may_apply, Scope &scope) {
  Exprs indices;
  for (const auto &[subscript, extent] : llvm::zip(subscripts, local.shape)) {
    const Range range = range_of_entry(indices.emplace_back(scope.position(subscript, "an index")));
    const int64_t count = extent->value.integer;
    if ((range.hi < 0 || range.lo >= static_cast<long double>(count)) &&
        (!may_apply || local.borders.empty()))
      throw InputError(Code::OutOfBounds, subscript.span,
                       fmt::format("this index is outside '{}', which has the extent {}",
                                   local.var->name, count));
  }
  return indices;
}

}  // namespace sluice
