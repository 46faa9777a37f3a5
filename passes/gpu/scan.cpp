#include "passes/gpu/scan.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/analysis/invariants.h"
#include "passes/lower/recurrence.h"

namespace sluice {
namespace {

bool is_previous(const Expr &e) { return e->op == Op::Previous; }

/// Without the casts that keep the bits which the array's type has.
Expr bare(const Expr &e, Type type) {
  const bool keeps_bits = e->op == Op::Cast && is_integer(e->type) &&
                          is_integer(e->args[0]->type) &&
                          bytes_of(e->args[0]->type) >= bytes_of(type);
  return keeps_bits ? bare(e->args[0], type) : e;
}

/// Finds the combination, the term and the value before it.
bool take_apart(const Array &array, Scan &scan) {
  const Expr &stored = scan.store->args.back();
  const Expr value = bare(stored, array.type);
  constexpr std::array kinds{Reduction::Sum, Reduction::Prod, Reduction::Min, Reduction::Max};
  const auto *kind = std::ranges::find(kinds, value->op, combiner_of);
  // A sum or a product may wrap at any time. The others must compare the values that are stored.
  const bool may_wrap = value->op == Op::Add || value->op == Op::Mul;
  const bool is_in_any_order = is_integer(array.type) || array.may_reorder;
  if (kind == kinds.end() || !is_in_any_order || (!may_wrap && value != stored)) return false;
  Exprs terms;
  for (const Expr &term : is_float(array.type) ? value->args : terms_of(value->op, value)) {
    const Expr own = may_wrap ? bare(term, array.type) : term;
    if (is_previous(own) && !scan.previous) {
      scan.previous = own;
    } else {
      terms.push_back(term);
    }
  }
  if (!scan.previous || under_lets(scan.previous->args[1])->args.size() != 1) return false;
  scan.reduction = *kind;
  scan.term = with_lets_kept(scan.loop->args.back(), [&](const Expr &) {
    return cast(array.type, join(value->op, terms));
  });
  return true;
}

}  // namespace

std::optional<Scan> scan_of(const Program &program, const Group &group) {
  const Step &step = group.output();
  const Array &array = program[group.result];
  Scan scan{array.is_recurrence && !array.is_joint ? main_loop(step.value) : nullptr};
  if (!scan.loop || scan.loop->vars.size() != 1 || step.value->op == Op::Let ||
      group.steps.size() > 1 || !group.nest.loops.empty())
    return std::nullopt;
  scan.store = under_lets(scan.loop->args.back());
  if (scan.store->op != Op::Store || !take_apart(array, scan)) return std::nullopt;
  const ReductionRange range = ranges_of(scan.loop)[0];
  const Exprs target = target_of(scan.store);
  Invariants point;
  point.add(range.var);
  for (const StepAxis &axis : step.axes) point.add(axis.var);
  const auto needs_earlier_step = [&](const Expr &e) {
    return is_previous(e) ||
           (e->op == Op::Load && e->array == group.result && !equal(e->args, target));
  };
  // The value before the first would be the last, which another thread stores.
  const bool wraps = contains(scan.previous, [](const Expr &e) {
    return is_index_remap(e->op) && e->op != Op::ClampIndex;
  });
  if (range.step != 1 || as_integer(range.start).value_or(-1) < 0 || !is_entry_value(range.end) ||
      !uses(tuple(target), range.var) || !point.include(tuple(target)) ||
      contains(scan.term, needs_earlier_step) || wraps)
    return std::nullopt;
  scan.runs_down = !step.axes.empty() && !uses(target.back(), range.var);
  return scan;
}

}  // namespace sluice
