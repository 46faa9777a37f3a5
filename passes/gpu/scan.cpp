#include "passes/gpu/scan.h"

#include "passes/analysis/collisions.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/running_totals.h"
#include "passes/lower/recurrence.h"

namespace sluice {
namespace {

bool is_previous(const Expr &e) { return e->op == Op::Previous; }

}  // namespace

std::optional<Scan> scan_of(const Program &program, const Group &group) {
  const Step &step = group.output();
  const Array &array = program[group.result];
  Scan scan{array.is_recurrence && !array.is_joint ? main_loop(step.value) : nullptr};
  if (!scan.loop || scan.loop->vars.size() != 1 || step.value->op == Op::Let ||
      group.steps.size() > 1 || !group.nest.loops.empty())
    return std::nullopt;
  scan.store = under_lets(scan.loop->args.back());
  const std::optional<RunningTotal> total =
      scan.store->op == Op::Store ? running_total_in(array, scan.store->args.back(), is_previous)
                                  : std::nullopt;
  if (!total || under_lets(total->previous->args[1])->args.size() != 1) return std::nullopt;
  scan.reduction = total->reduction;
  scan.previous = total->previous;
  scan.term = with_lets_kept(scan.loop->args.back(), [&](const Expr &) { return total->term; });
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
