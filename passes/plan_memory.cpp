#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "passes/passes.h"

namespace sluice {
namespace {

std::set<ArrayId> loads_of(const Program &program, const Group &group) {
  std::set<ArrayId> arrays;
  for (const Step &step : group.steps) {
    for_each_node(step.value, [&](const Expr &e) {
      if (e->op == Op::Load && program[e->array].kind != Array::Kind::Table)
        arrays.insert(e->array);
    });
  }
  return arrays;
}

std::optional<size_t> parameter_holding(const Pipeline &pipeline, ArrayId id) {
  for (size_t i = 0; i < pipeline.parameters.size(); i++) {
    if (!pipeline.parameters[i].scalar && pipeline.parameters[i].array == id) return i;
  }
  return std::nullopt;
}

void plan_pipeline(const Program &program, const Pipeline &pipeline, const Target &target,
                   Plan &plan) {
  std::vector<std::set<ArrayId>> loads;
  std::map<ArrayId, size_t> last_reader;
  for (const Group &group : plan.groups) {
    loads.push_back(loads_of(program, group));
    for (const ArrayId id : loads.back()) last_reader[id] = loads.size() - 1;
  }
  // For each slot of scratch memory, the last kernel that needs what it holds.
  std::vector<size_t> busy_until;
  std::vector<Action> downloads;
  for (size_t position = 0; position < plan.groups.size(); position++) {
    const Group &group = plan.groups[position];
    for (const ArrayId id : loads[position]) {
      const std::optional<size_t> parameter = parameter_holding(pipeline, id);
      if (!parameter || std::ranges::count(plan.buffers, id, &Buffer::array) != 0) continue;
      const Array &input = program[id];
      plan.buffers.push_back({id, input.type, input.shape, parameter});
      if (target.is_gpu)
        plan.actions.emplace_back(
            Transfer{*parameter, true,
                     fmt::format("{} reads {}, which is copied if the host's is newer", group.name,
                                 input.name),
                     input.span});
    }
    for (const ArrayId id : group.output().arrays) {
      const Array &stage = program[id];
      const std::optional<size_t> parameter = parameter_holding(pipeline, id);
      Buffer buffer{id, parameter ? stage.type : stage.storage_type(), stage.shape, parameter};
      const bool is_scalar = stage.rank() == 0;
      if (!parameter || (is_scalar && target.is_gpu)) {
        const auto slot = static_cast<size_t>(
            std::ranges::find_if(busy_until, [&](size_t last) { return last < position; }) -
            busy_until.begin());
        busy_until.resize(std::max(busy_until.size(), slot + 1));
        busy_until[slot] = parameter ? plan.groups.size() : std::max(position, last_reader[id]);
        buffer.slot = slot;
      }
      plan.buffers.push_back(std::move(buffer));
      if (!parameter || !target.is_gpu) continue;
      const char *when = is_scalar ? "is a scalar, so the call waits for it"
                                   : "stays on the device until the caller reads it";
      downloads.emplace_back(
          Transfer{*parameter, false, fmt::format("{} {}", stage.name, when), stage.span});
    }
    plan.actions.emplace_back(Launch{position});
  }
  plan.actions.insert(plan.actions.end(), downloads.begin(), downloads.end());
}

}  // namespace

void plan_memory(Module &module, const Target &target) {
  for (LoweredPipeline &lowered : module.pipelines)
    plan_pipeline(module.program, lowered.pipeline, target, lowered.plan);
}

}  // namespace sluice
