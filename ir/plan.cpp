#include "ir/plan.h"

#include <llvm/ADT/STLExtras.h>

namespace sluice {

std::vector<size_t> Plan::groups_of(const Launch &launch) const {
  std::vector<size_t> all = groups[launch.group].strip_producers;
  all.push_back(launch.group);
  return all;
}

Effects effects_of(const Program &program, const Plan &plan, const Instruction &instruction) {
  Effects effects;
  const auto add = [&](const Expr &e) { effects.reads.merge(arrays_read_by(program, e)); };
  for (const Expr &operand : operands_of(instruction)) add(operand);
  if (const auto *define = instruction.as<Define>()) {
    if (const Expr &definition = program[define->array].definition) add(definition);
    effects.writes = defined_with(program, define->array);
  } else if (const auto *launch = instruction.as<Launch>()) {
    for (const size_t index : plan.groups_of(*launch)) {
      const Group &group = plan.groups[index];
      for (const Step *step : group.all_steps()) {
        for (const ArrayId id : arrays_read_by(program, step->value)) {
          if (group.staging(id) == nullptr) effects.reads.insert(id);
        }
      }
      llvm::append_range(effects.writes, group.written());
      if (group.stop) effects.reads.insert(*group.stop);
    }
  } else if (const auto *carry = instruction.as<Carry>()) {
    return {{carry->from}, {carry->to}};
  } else if (const auto *fill = instruction.as<Fill>()) {
    effects.writes = {fill->array};
  } else if (const auto *call = instruction.as<HostCall>()) {
    for (const HostArgument &argument : call->arguments) {
      if (!argument.is_array()) continue;
      if (!argument.result) effects.reads.insert(argument.array);
      if (argument.result) effects.writes.push_back(*argument.result);
    }
    if (call->result) effects.writes.push_back(*call->result);
  }
  for (const ArrayId id : effects.writes) {
    if (const std::optional<ArrayId> base = program[id].base) effects.reads.insert(*base);
  }
  for (const ArrayId id : effects.writes) effects.reads.erase(id);
  return effects;
}

std::set<size_t> buffers_touched_by(const Program &program, const Plan &plan,
                                    const Instruction &instruction) {
  const Effects effects = effects_of(program, plan, instruction);
  std::set<size_t> buffers;
  for (const ArrayId id : effects.reads) buffers.insert(plan.homes.at(id));
  for (const ArrayId id : effects.writes) buffers.insert(plan.homes.at(id));
  return buffers;
}

std::vector<size_t> buffers_handed_out_by(const Plan &plan, const Instruction &instruction) {
  std::vector<size_t> buffers;
  if (const auto *call = instruction.as<HostCall>()) {
    for (const HostArgument &argument : call->arguments) {
      if (argument.kind == HostArgument::Kind::Buffer)
        buffers.push_back(plan.homes.at(argument.passed()));
    }
  }
  return buffers;
}

Exprs host_values_of(const Plan &plan, const Instruction &instruction) {
  if (const auto *acquire = instruction.as<Acquire>()) return plan.buffers[acquire->buffer].shape;
  const auto *launch = instruction.as<Launch>();
  if (launch == nullptr) return operands_of(instruction);
  Exprs values;
  for (const size_t group : plan.groups_of(*launch))
    llvm::append_range(values, plan.groups[group].expressions());
  return values;
}

}  // namespace sluice
