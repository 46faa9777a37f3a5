#include "passes/lower/recurrence.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/symbolic.h"

namespace sluice {

Expr main_loop(const Expr &e) {
  if (e->op == Op::Reduce) return e;
  return (e->op == Op::Let || e->op == Op::Tuple) && !e->args.empty() ? main_loop(e->args.back())
                                                                      : nullptr;
}

Expr without(const Expr &value, const Expr &loop) {
  return rewrite(value, [&](const Expr &e) { return e == loop ? tuple({}) : e; });
}

Exprs items_of(const Expr &value) {
  if (value->op != Op::Tuple) return {value};
  Exprs items;
  for (const Expr &part : value->args) llvm::append_range(items, items_of(part));
  return items;
}

bool is_sweep(const Expr &e) {
  if (!is_reduce(e) || e->reduction != Reduction::Each || e->vars.size() != 1) return false;
  const ReductionRange range = ranges_of(e)[0];
  const bool is_short =
      is_entry_value(range.start) && is_entry_value(range.end) &&
      Prover({}).is_nonnegative(exact_value(range.start) + 2 - exact_value(range.end));
  return !is_short || contains(e, [](const Expr &node) { return node->op == Op::Previous; });
}

bool has_sweeps_around_tile(const Group &group) {
  return group.is_update && std::ranges::any_of(items_of(group.output().value), [](const Expr &e) {
           return is_sweep(e) && e->vars[0]->loop.place == LoopChoice::Place::AroundTile;
         });
}

}  // namespace sluice
