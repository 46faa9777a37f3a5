// The host works out a kernel's extent once, if it takes more than a step to, and passes it in.
#include "ir/value_ranges.h"
#include "passes/passes.h"
#include "passes/timeline.h"

namespace sluice {

void name_extents(Module &module, const Target & /*target*/) {
  for (LoweredPipeline &lowered : module.pipelines) {
    insert_before_each(lowered.pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *launch = instruction.as<Launch>();
      if (launch == nullptr) return;
      Group &group = lowered.plan.groups[launch->group];
      for (const StepAxis &axis : group.output().axes) {
        Expr &extent = group.domain[axis.along];
        if (!contains(extent, [](const Expr &e) {
              return e->op == Op::Max || e->op == Op::Select || e->op == Op::SatCast;
            }))
          continue;
        const Var var = std::make_shared<Variable>(Variable{
            .name = axis.var->name + "_extent", .range = range_of_entry(extent), .is_entry = true});
        before.push_back(
            {Compute{.var = var, .value = std::exchange(extent, value_of(var))}, instruction.span});
      }
    });
  }
}

}  // namespace sluice
