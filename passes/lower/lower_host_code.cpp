// The host's own work as statements, and its ranges with ends as C has them.
#include "ir/tables/table_variables.h"
#include "passes/analysis/boxes.h"
#include "passes/analysis/symbolic.h"
#include "passes/lower/flatten.h"
#include "passes/lower/passes.h"

namespace sluice {
namespace {

Block statements_of(const Module &module, const Compute &compute) {
  Block block;
  if (compute.kind == Compute::Kind::Constant) {
    flatten(module.program, let(compute.var, compute.value, tuple({})), block);
  } else if (const Expr value = flatten(module.program, compute.value, block);
             compute.kind == Compute::Kind::Variable) {
    block.emplace_back(Declare{{.var = compute.var, .is_writable = true}, value});
  } else {
    block.emplace_back(Assign{value_of(compute.var), value});
  }
  locate_tables(block, module.host_tables);
  return block;
}

}  // namespace

void lower_host_code(Module &module, const Target & /*target*/) {
  for (LoweredPipeline &lowered : module.pipelines) {
    for_each_instruction(lowered.pipeline.body, [&](Instruction &instruction) {
      if (auto *compute = instruction.as<Compute>()) {
        compute->block = lowered.host_blocks.size();
        lowered.host_blocks.push_back(statements_of(module, *compute));
      } else if (auto *transfer = instruction.as<Transfer>()) {
        open_ends(*transfer);
      } else if (auto *call = instruction.as<HostCall>()) {
        for (HostArgument &argument : call->arguments) {
          if (argument.is_array()) argument.slice = box_passed_by(module.program, argument);
          std::ranges::for_each(argument.slice, open_end);
          argument.touches.clear();
        }
      }
    });
  }
}

}  // namespace sluice
