#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "passes/flatten.h"
#include "passes/kernel_builder.h"
#include "passes/passes.h"
#include "passes/tables.h"

namespace sluice {
namespace {

Routine lower_function(const Module &module, FunctionId id) {
  const Function &function = module.program[id];
  Routine routine{id, function.parameters, function.body->type};
  const Expr result = flatten(module.program, function.body, routine.body);
  routine.body.emplace_back(Return{result});
  locate_tables(routine.body, module.tables);
  return routine;
}

std::string describe_stages(const Program &program, const Group &group) {
  std::vector<std::string> written;
  std::vector<std::string> fused;
  for (const Placement &placement : group.placements) {
    std::vector<std::string> &names = placement.kind == Placement::Kind::Written ? written : fused;
    if (std::ranges::count(names, program[placement.array].name) == 0)
      names.push_back(program[placement.array].name);
  }
  std::erase_if(fused,
                [&](const std::string &name) { return std::ranges::count(written, name) != 0; });
  const std::string with =
      fused.empty() ? "" : fmt::format(", fused with {}", fmt::join(fused, ", "));
  return fmt::format("Computes {}{}.", fmt::join(written, ", "), with);
}

}  // namespace

void lower_to_kernels(Module &module, const Target &target) {
  const Program &program = module.program;
  module.tables = table_variables(program);
  for (size_t i = 0; i < program.functions.size(); i++)
    module.routines.push_back(lower_function(module, static_cast<FunctionId>(i)));
  for (LoweredPipeline &lowered : module.pipelines) {
    for (const Group &group : lowered.plan.groups) {
      KernelBuilder builder(module, lowered, group, target);
      (target.is_gpu ? lower_to_blocks : lower_to_strips)(builder);
      Kernel &kernel = lowered.kernels.emplace_back(std::move(builder.kernel()));
      kernel.description = describe_stages(program, group) +
                           (kernel.description.empty() ? "" : " ") + kernel.description;
    }
  }
}

}  // namespace sluice
