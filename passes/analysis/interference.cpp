#include "passes/analysis/interference.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/analysis/footprint.h"

namespace sluice {
namespace {

Writes writes_of(const Group &group, const Step &step) {
  Writes writes{.target = point_of(step)};
  for (const StepAxis &axis : step.axes) {
    writes.vars.push_back(axis.var);
    writes.ranges.push_back({axis.var, integer(0), group.nest.domain[axis.along]});
  }
  for_each_node(step.value, [&](const Expr &e) {
    if (group.is_update && e->op == Op::Store) writes.target = target_of(e);
    if (e->op != Op::Reduce) return;
    if (e->reduction == Reduction::Each) llvm::append_range(writes.vars, e->vars);
    llvm::append_range(writes.ranges, ranges_of(e));
  });
  return writes;
}

/// The read in terms of the output's own point. A staged step with no halo is at that point.
Expr at_output(const Group &group, const Use &use) {
  std::vector<Var> vars;
  Exprs values;
  for (const StepAxis &axis : use.step->axes) {
    if (axis.role == StepAxis::Role::Fixed || group.nest.is_reduction(axis.along) || axis.lo != 0 ||
        axis.hi != 0 || axis.zoom != 0)
      continue;
    vars.push_back(axis.var);
    values.push_back(value_of(group.output().axes[axis.along].var));
  }
  return substitute(use.read, vars, values);
}

/// Whether `step` could overwrite an element of `source` that another point is still to read.
bool collides(const Program &program, const Group &group, const Step &step, ArrayId source) {
  const std::vector<Use> uses = uses_of(group, source);
  if (group.is_update) {
    const Array &update = program[group.result];
    if (update.is_recurrence || store_in(update.definition)->op == Op::Scatter)
      return !uses.empty();
  }
  const Writes writes = writes_of(group, step);
  return std::ranges::any_of(uses, [&](const Use &use) {
    // Every block reads all of a table.
    return (group.is_staged(*use.step) && use.step->axis(StepAxis::Role::Column) == nullptr) ||
           writes.collide_with(program, at_output(group, use));
  });
}

/// A callee that writes two parts of one array leaves a chain of versions.
ArrayId first_of_chain(const Program &program, const Effects &effects, ArrayId id) {
  const std::optional<ArrayId> base = program[id].base;
  return base && llvm::is_contained(effects.writes, id) ? first_of_chain(program, effects, *base)
                                                        : id;
}

}  // namespace

Interference::Interference(const Program &program, const Pipeline &pipeline, const Plan &plan) {
  visit_live_instructions(
      program, pipeline, plan,
      [&](const Instruction &instruction, const Effects &effects, const Live &live) {
        const auto *carry = instruction.as<Carry>();
        for (const ArrayId written : effects.writes) {
          for (const ArrayId other : live) {
            if ((carry == nullptr || other != carry->from) &&
                !llvm::is_contained(effects.writes, other))
              add(written, other);
          }
        }
        if (carry != nullptr) live_[&instruction] = live;
        if (const auto *launch = instruction.as<Launch>())
          add_kernel(program, plan.groups[launch->group], effects);
        if (instruction.as<HostCall>() != nullptr) add_call(program, effects);
      });
}

void Interference::add(ArrayId a, ArrayId b) {
  if (a != b) edges_.insert(std::minmax(a, b));
}

void Interference::add_kernel(const Program &program, const Group &group, const Effects &effects) {
  for (const ArrayId written : effects.writes) {
    for (const ArrayId other : effects.writes) add(written, other);
    const Step &step = llvm::is_contained(group.output().arrays, written)
                           ? group.output()
                           : *group.all_steps().back();
    const std::optional<ArrayId> base = program[written].base;
    for (const ArrayId source : effects.reads) {
      // An update may have to start with a copy of its base, before the kernel reads anything.
      if ((base && source != base) || group.atomic_totals.contains(written) ||
          collides(program, group, step, source))
        add(written, source);
    }
  }
}

void Interference::add_call(const Program &program, const Effects &effects) {
  for (const ArrayId written : effects.writes) {
    const ArrayId first = first_of_chain(program, effects, written);
    for (const ArrayId other : llvm::concat<const ArrayId>(effects.writes, effects.reads)) {
      if (first_of_chain(program, effects, other) != first) add(written, other);
    }
  }
}

}  // namespace sluice
