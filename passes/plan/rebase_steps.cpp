// A stage with no shape starts at 0 once it is in memory. The steps that compute it start there
// too, so that their halos read as they are, and the kernels of a chain come out alike.
#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "passes/analysis/footprint.h"
#include "passes/analysis/simplify.h"
#include "passes/plan/passes.h"

namespace sluice {
namespace {

/// Whether `e` uses `var` only as an index of a read, plus or minus something.
bool only_shifts(const Expr &e, const Var &var) {
  if (!is_read(e))
    return !is_ref(e, var) &&
           std::ranges::all_of(e->args, [&](const Expr &arg) { return only_shifts(arg, var); });
  return std::ranges::all_of(e->args, [&](const Expr &index) {
    return std::ranges::all_of(linearize(index).terms, [&](const Linear::Term &term) {
      return is_ref(term.atom, var) ? term.factor == 1 : only_shifts(term.atom, var);
    });
  });
}

bool can_move(const Program &program, const Group &group, size_t along) {
  return std::ranges::all_of(llvm::drop_end(group.steps), [&](const Step &step) {
    return std::ranges::all_of(step.axes, [&](const StepAxis &axis) {
      return axis.role == StepAxis::Role::Fixed || axis.along != along ||
             (axis.is_tiled() && axis.zoom == 0 && !step.border_fill && !step.initial &&
              program[step.arrays[0]].is_shapeless() && only_shifts(step.value, axis.var));
    });
  });
}

void move(const Program &program, Group &group, size_t along, int64_t distance) {
  for (Step &step : llvm::drop_end(group.steps)) {
    const StepAxis *old = step.axis_along(along);
    if (old == nullptr) continue;
    const size_t position = step.position_of(*old);
    StepAxis moved = *old;
    moved.lo += distance;
    moved.hi += distance;
    moved.first += distance;
    moved.end = plus(moved.end, distance);
    moved = make_axis(group, old->var->name, moved);
    step.value = substitute(step.value, {old->var}, {plus(value_of(moved.var), -distance)});
    step.axes[position] = moved;
    for (Step *reader : group.all_steps()) {
      reader->value = rewrite(reader->value, [&](const Expr &e) {
        if (e->op != Op::Read || e->array != step.arrays[0]) return e;
        Exprs indices = e->args;
        indices[position] = plus(indices[position], distance);
        return with_args(e, std::move(indices));
      });
    }
  }
  for (Step *step : group.all_steps()) step->value = simplify(program, step->value);
}

}  // namespace

void rebase_steps(Planned &planned, const Target & /*target*/) {
  const Program &program = planned.program;
  for (PlannedPipeline &own : planned.pipelines) {
    for (Group &group : own.plan.groups) {
      const Box &region = program[group.result].region;
      if (group.steps.size() == 1 || region.size() != group.output().axes.size() ||
          !group.nest.reductions.empty() || group.takes_whole_rows())
        continue;
      for (const auto &[along, interval] : llvm::enumerate(region)) {
        const int64_t first = as_integer(interval.lo).value_or(0);
        if (first != 0 && std::abs(first) < farthest_offset && can_move(program, group, along))
          move(program, group, along, -first);
      }
    }
  }
}

}  // namespace sluice
