#include "passes/analysis/timeline.h"

#include <algorithm>
#include <utility>

#include "ir/diagnostics/blame.h"

namespace sluice {

Timeline::Timeline(const Program &program, const Pipeline &pipeline) {
  for (const Parameter &parameter : pipeline.parameters) {
    if (parameter.has_array()) outputs_.insert(parameter.array);
  }
  add(program, pipeline.body, 0);
}

void Timeline::add(const Program &program, const Body &body, int loops) {
  int carries = 0;
  for (const Instruction &instruction : body) {
    const auto *compute = instruction.as<Compute>();
    if (instruction.as<Carry>() != nullptr ||
        (compute != nullptr && compute->kind == Compute::Kind::Assignment))
      carries++;
    const Moment now{next_++, &body, loops, carries};
    if (const auto *define = instruction.as<Define>()) {
      for (const ArrayId id : defined_with(program, define->array)) {
        moments_[id] = now;
        if (const std::optional<ArrayId> base = program[id].base)
          uses_[*base].push_back({now, "the next assignment changes only part of it", true});
      }
    } else if (const auto *carry = instruction.as<Carry>()) {
      const bool is_output = outputs_.contains(carry->to);
      uses_[carry->from].push_back(
          {now, is_output ? "it is an output" : "a loop or a branch carries it on", !is_output});
    } else if (const auto *call = instruction.as<HostCall>()) {
      for (const HostArgument &argument : call->arguments) {
        if (argument.is_array())
          uses_[argument.array].push_back(
              {now, "it is passed to " + call->function, argument.result.has_value()});
      }
    }
    for (const Expr &operand : operands_of(instruction)) {
      for (const ArrayId id : arrays_read_by(program, operand))
        uses_[id].push_back({now, "the host reads it"});
    }
    for (const Body *inner : bodies_in(instruction))
      add(program, *inner, loops + (instruction.as<Loop>() != nullptr ? 1 : 0));
  }
}

std::span<const MemoryUse> Timeline::uses_in_memory(ArrayId id) const {
  const auto found = uses_.find(id);
  return found == uses_.end() ? std::span<const MemoryUse>() : found->second;
}

void insert_before_each(Body &body, const std::function<void(Instruction &, Body &)> &visitor) {
  for (Instruction &instruction : std::exchange(body, {})) {
    blaming(instruction.span, [&] { visitor(instruction, body); });
    for (Body *inner : bodies_in(instruction)) insert_before_each(*inner, visitor);
    body.push_back(std::move(instruction));
  }
}

std::pair<Body *, Body::iterator> before_uses(Body &body,
                                              const std::function<bool(const Instruction &)> &uses,
                                              bool enters_branches) {
  const auto uses_within = [&](const Instruction &instruction) {
    return holds_within(instruction, uses);
  };
  const auto first = std::ranges::find_if(body, uses_within);
  if (std::any_of(first + 1, body.end(), uses_within) || uses(*first) ||
      (first->as<Branch>() != nullptr && !enters_branches))
    return {&body, first};
  std::vector<Body *> inner = bodies_in(*first);
  std::erase_if(inner, [&](const Body *each) { return std::ranges::none_of(*each, uses_within); });
  return inner.size() == 1 ? before_uses(*inner[0], uses, enters_branches)
                           : std::pair(&body, first);
}

}  // namespace sluice
