#include "emit/host/used_values.h"

namespace sluice {

void UsedValues::add(const Expr &e) {
  for_each_node(e, [&](const Expr &node) { vars.insert(node->vars.begin(), node->vars.end()); });
}

void UsedValues::add(const Exprs &list) {
  for (const Expr &e : list) add(e);
}

void UsedValues::add_body(const LoweredPipeline &lowered) {
  for (size_t i = 0; i < lowered.plan.buffers.size(); i++) {
    if (lowered.plan.buffers[i].slot) add(lowered.buffer_shapes[i]);
  }
  for (const Kernel &kernel : lowered.kernels) {
    add(kernel.tiles);
    for (const KernelParameter &parameter : kernel.parameters)
      add(parameter.value ? parameter.value : value_of(parameter.what.var));
  }
  for_each_instruction(lowered.pipeline.body, [&](const Instruction &instruction) {
    add(operands_of(instruction));
    if (const auto *cached = instruction.as<Cached>())
      vars.insert(cached->scalars.begin(), cached->scalars.end());
    if (const auto *call = instruction.as<HostCall>()) {
      for (const HostArgument &argument : call->arguments) passed.insert(argument.parameter);
    }
  });
}

}  // namespace sluice
