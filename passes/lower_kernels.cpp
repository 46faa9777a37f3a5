#include "passes/lower_kernels.h"

#include "ir/called_functions.h"
#include "ir/diagnostics/blame.h"
#include "ir/tables/table_variables.h"
#include "passes/cpu/bindings.h"
#include "passes/cpu/passes.h"
#include "passes/gpu/passes.h"
#include "passes/hvx/passes.h"
#include "passes/roll/roll_loops.h"

namespace sluice {
namespace {

Routine lower_function(Module &module, FunctionId id, const Target &target, bool is_in_lanes) {
  const Function &function = module.program[id];
  Routine routine{id, function.parameters, function.body->type};
  const Expr body =
      is_in_lanes ? cpu::with_plain_arms(module.program, function.body) : function.body;
  const Expr result = flatten(module.program, body, routine.body);
  routine.body.emplace_back(Return{result});
  // The kernels that call it may have filled OpenCL's constant memory.
  ConstantTables tables(
      module.program, module.tables,
      target.id == Target::Id::OpenCl ? std::optional(ConstantMemory{0, 0}) : std::nullopt);
  roll_loops(routine.body, {module.program, &tables});
  locate_tables(routine.body, module.tables);
  return routine;
}

}  // namespace

Module lower_kernels(const Planned &planned, const Target &target) {
  const Program &program = planned.program;
  Module module{.program = program,
                .tables = table_variables(program),
                .host_tables = table_variables(program)};
  const std::set<FunctionId> in_lanes = functions_in_lanes(program, planned.pipelines, target);
  for (size_t i = 0; i < program.functions.size(); i++) {
    const auto id = static_cast<FunctionId>(i);
    module.routines.push_back(lower_function(module, id, target, in_lanes.contains(id)));
  }
  for (const PlannedPipeline &each : planned.pipelines) {
    LoweredPipeline lowered{each};
    for (const Group &group : each.plan.groups) {
      if (group.strip_consumer) continue;
      std::vector<Kernel> kernels;
      blaming(program[group.result].span, [&] {
        if (!group.strip.empty())
          return kernels.push_back(cpu::lower_strips(planned, each, group, target, module));
        KernelBuilder builder(planned, each, group, target, module);
        kernels = builder.target().is_gpu ? lower_to_blocks(builder)
                                          : std::vector{builder.target().selects_vectors
                                                            ? hvx::lower_group(builder)
                                                            : cpu::lower_to_calls(builder)};
      });
      std::string &description = std::ranges::find(kernels, group.name, &Kernel::name)->description;
      description.insert(0, describe_stages(program, group) + (description.empty() ? "" : " "));
      for (Kernel &kernel : kernels) {
        kernel.group = static_cast<size_t>(&group - each.plan.groups.data());
        lowered.kernels.push_back(std::move(kernel));
      }
    }
    module.pipelines.push_back(std::move(lowered));
  }
  return module;
}

}  // namespace sluice
