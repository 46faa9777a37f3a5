#include "passes/analysis/invariants.h"

namespace sluice {

bool Invariants::include(const Expr &e) const {
  std::set<Var> own;
  return !contains(e, [&](const Expr &node) {
    if (binds_variables(node->op)) own.insert(node->vars.begin(), node->vars.end());
    return node->op == Op::Variable && !node->vars[0]->is_entry && !vars_.contains(node->vars[0]) &&
           !own.contains(node->vars[0]);
  });
}

Expr Invariants::take_lets(Expr &value) {
  if (value->op != Op::Let) return tuple({});
  const Expr outer = value;
  const bool is_taken = include(outer->args[0]);
  if (is_taken) add(outer->vars[0]);
  value = outer->args[1];
  Expr taken = take_lets(value);
  if (is_taken) return let(outer->vars[0], outer->args[0], taken);
  value = with_args(outer, {outer->args[0], value});
  return taken;
}

}  // namespace sluice
