#include "frontend/entry_values.h"

#include <fmt/format.h>

#include "ir/diagnostics/diagnostic_codes.h"
#include "ir/reference/interpreter.h"

namespace sluice {
namespace {

bool is_closed(const Program &program, const Expr &e, std::set<Var> bound = {}) {
  return !contains(e, [&](const Expr &node) {
    if (binds_variables(node->op)) bound.insert(node->vars.begin(), node->vars.end());
    if (is_read(node)) return program[node->array].kind != Array::Kind::Table;
    if (node->op == Op::Call) {
      const Function &function = program[node->function];
      return !is_closed(program, function.body,
                        {function.parameters.begin(), function.parameters.end()});
    }
    return node->op == Op::Extern || (node->op == Op::Variable && !bound.contains(node->vars[0]));
  });
}

/// A chain of scalars that each read the last twice doubles at every link, hence the budget.
Expr expand_within(const Program &program, const Expr &e, int &budget) {
  if (e->op == Op::Constant) return e;
  if (is_closed(program, e)) return constant(e->type, evaluate_closed(program, e));
  if (e->op == Op::Read && e->args.empty()) {
    const Array &scalar = program[e->array];
    const bool is_open = scalar.kind == Array::Kind::Stage && budget-- > 0;
    return is_open ? expand_within(program, scalar.definition, budget) : e;
  }
  if (e->op == Op::Procedure) {
    const Expr call = with_args(
        e,
        {map_args(e->args[0], [&](const Expr &arg) { return expand_within(program, arg, budget); }),
         e->args[1]});
    return is_closed(program, call) ? expand_within(program, call, budget) : e;
  }
  if (e->op == Op::Call || e->op == Op::Let) {
    const Expr body = budget-- <= 0       ? nullptr
                      : e->op == Op::Call ? expand_call(program, e)
                                          : without_lets(e);
    return body ? expand_within(program, body, budget) : e;
  }
  const Expr expanded =
      map_args(e, [&](const Expr &arg) { return expand_within(program, arg, budget); });
  return is_closed(program, expanded) ? expand_within(program, expanded, budget) : expanded;
}

}  // namespace

Expr expand(const Program &program, const Expr &e) {
  int budget = 1000;
  return expand_within(program, e, budget);
}

Expr as_entry_value(const Program &program, const Expr &e) {
  const Expr expanded = expand(program, e);
  return is_entry_value(expanded) ? expanded : nullptr;
}

Expr entry_value(const Program &program, const Expr &e, const Span &span, std::string_view role) {
  Expr expanded = as_entry_value(program, e);
  if (!expanded)
    throw InputError(Code::NotEntryValue, span,
                     fmt::format("{} may use only constants, sizes and 'in' scalars", role));
  return expanded;
}

}  // namespace sluice
