// The host works out a kernel's extent once, if it takes more than a step to, and passes it in.
#include "ir/value_ranges.h"
#include "passes/analysis/timeline.h"
#include "passes/host/passes.h"

namespace sluice {
namespace {

void rename_in_ends(Group &group, const Expr &extent, const Var &var) {
  const auto rename = [&](std::vector<StepAxis> &axes) {
    for (StepAxis &axis : axes) {
      if (!axis.end) continue;
      axis.end =
          rewrite(axis.end, [&](const Expr &e) { return equal(e, extent) ? value_of(var) : e; });
    }
  };
  for (Step *step : group.all_steps()) {
    rename(step->axes);
    if (step->border_fill) rename(step->border_fill->axes);
  }
}

void name_extents_of(Group &group, bool is_alone, const Span &span, Body &before) {
  for (const StepAxis &axis : group.output().axes) {
    Expr &extent = group.nest.domain[axis.along];
    if (!contains(extent, [](const Expr &e) {
          return e->op == Op::Max || e->op == Op::Select || e->op == Op::SatCast;
        }))
      continue;
    const std::string what = axis.role == StepAxis::Role::Row      ? "rows"
                             : axis.role == StepAxis::Role::Column ? "columns"
                                                                   : axis.var->name + "_count";
    const std::string owner = is_alone ? "" : group.label + "_";
    const Var var = entry_variable(owner + what, Type::I32, range_of_entry(extent));
    rename_in_ends(group, extent, var);
    before.push_back({Compute{.var = var, .value = std::exchange(extent, value_of(var))}, span});
  }
}

}  // namespace

void name_extents(Planned &planned, const Target & /*target*/) {
  for (PlannedPipeline &own : planned.pipelines) {
    insert_before_each(own.pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *launch = instruction.as<Launch>();
      if (launch == nullptr) return;
      for (const size_t group : own.plan.groups_of(*launch))
        name_extents_of(own.plan.groups[group], own.plan.groups.size() == 1, instruction.span,
                        before);
    });
  }
}

}  // namespace sluice
