#include "passes/analysis/liveness.h"

#include <llvm/ADT/STLExtras.h>

namespace sluice {
namespace {

struct Walker {
  const Program &program;
  const Plan &plan;
  const std::function<void(const Instruction &, const Effects &, const Live &)> &visitor;

  [[nodiscard]] Live before(const Body &body, Live live, const Live &after_loop) const {
    for (const Instruction &instruction : llvm::reverse(body)) {
      const Effects effects = effects_of(program, plan, instruction);
      if (!effects.writes.empty() && instruction.as<HostCall>() == nullptr &&
          std::ranges::none_of(effects.writes, [&](ArrayId id) { return live.contains(id); }))
        continue;
      visitor(instruction, effects, live);
      if (instruction.as<Break>() != nullptr) live = after_loop;
      if (const auto *loop = instruction.as<Loop>()) live = before(*loop, live);
      if (const auto *cached = instruction.as<Cached>())
        live = before(cached->body, live, after_loop);
      if (const auto *branch = instruction.as<Branch>()) {
        Live otherwise = before(branch->otherwise, live, after_loop);
        live = before(branch->then, live, after_loop);
        live.merge(otherwise);
      }
      for (const ArrayId id : effects.writes) live.erase(id);
      live.insert(effects.reads.begin(), effects.reads.end());
    }
    return live;
  }

  [[nodiscard]] Live before(const Loop &loop, const Live &after) const {
    Live head = loop.counter ? after : Live();
    for (size_t known = SIZE_MAX; std::exchange(known, head.size()) != head.size();)
      head.merge(before(loop.body, head, after));
    return head;
  }
};

bool does_nothing(const Instruction &instruction) {
  const std::vector<const Body *> bodies = bodies_in(instruction);
  const auto *loop = instruction.as<Loop>();
  return !bodies.empty() && std::ranges::all_of(bodies, &Body::empty) &&
         (loop == nullptr || loop->counter);
}

/// Returns whether an empty loop or branch went, whose operands may now be dead too.
bool sweep(const Program &program, Pipeline &pipeline, const Plan &plan) {
  std::set<const Instruction *> needed;
  visit_live_instructions(program, pipeline, plan,
                          [&](const Instruction &instruction, const Effects &, const Live &) {
                            needed.insert(&instruction);
                          });
  bool has_lost_control = false;
  for_each_body(pipeline.body, [&](Body &body) {
    Body kept;
    for (Instruction &instruction : body) {
      has_lost_control = has_lost_control || does_nothing(instruction);
      if (needed.contains(&instruction) && !does_nothing(instruction))
        kept.push_back(std::move(instruction));
    }
    body = std::move(kept);
  });
  return has_lost_control;
}

}  // namespace

void visit_live_instructions(
    const Program &program, const Pipeline &pipeline, const Plan &plan,
    const std::function<void(const Instruction &, const Effects &, const Live &)> &visitor) {
  Live outputs;
  for (const Parameter &parameter : pipeline.parameters) {
    if (parameter.has_array() && parameter.is_output) outputs.insert(parameter.array);
  }
  std::ignore = Walker{program, plan, visitor}.before(pipeline.body, outputs, {});
}

void remove_dead_instructions(const Program &program, Pipeline &pipeline, const Plan &plan) {
  while (sweep(program, pipeline, plan)) {
  }
}

}  // namespace sluice
