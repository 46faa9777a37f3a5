#include "passes/analysis/liveness.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

/// A callee that writes all of an array has no use for what it held.
void forget_overwritten(Program &program, HostCall &call) {
  for (HostArgument &argument : call.arguments) {
    const auto is_whole = [](const Touch &touch) { return touch.is_certain && !touch.elements.lo; };
    const auto shares = [&](const HostArgument &other) {
      return &other != &argument && other.is_array() &&
             (other.array == argument.result || other.result == argument.array);
    };
    if (!argument.result || program[argument.array].rank() == 0 || !argument.slice.empty() ||
        argument.touches.size() != 1 || !is_whole(argument.touches[0]) ||
        std::ranges::any_of(call.arguments, shares))
      continue;
    argument.array = *argument.result;
    program[argument.array].base.reset();
  }
}

}  // namespace

void remove_dead_code(Program &program, const Target & /*target*/) {
  for (Pipeline &pipeline : program.pipelines) {
    for_each_instruction(pipeline.body, [&](Instruction &instruction) {
      if (auto *call = instruction.as<HostCall>()) forget_overwritten(program, *call);
    });
    remove_dead_instructions(program, pipeline, {});
  }
}

}  // namespace sluice
