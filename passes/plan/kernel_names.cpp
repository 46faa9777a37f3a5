#include "passes/plan/kernel_names.h"

#include "ir/names.h"

namespace sluice {
namespace {

std::string role_of(const Program &program, const Group &group) {
  if (!group.is_update) return "";
  const Array &result = program[group.result];
  std::string role = "_update";
  for_each_node(group.output().value, [&](const Expr &e) {
    if (e->op == Op::Scatter) role = "_scatter";
    if (result.is_recurrence && is_reduce(e) && e->reduction == Reduction::Each && !e->vars.empty())
      role = "_along_" + e->vars[0]->name;
  });
  return role;
}

std::map<std::string, int> uses_of_labels(const Plan &plan) {
  std::map<std::string, int> uses;
  for (const Group &group : plan.groups) uses[group.label]++;
  return uses;
}

}  // namespace

void name_kernels(const Program &program, const Pipeline &pipeline, Plan &plan) {
  std::map<std::string, int> uses = uses_of_labels(plan);
  for (Group &group : plan.groups) {
    if (uses[group.label] > 1) group.label += role_of(program, group);
  }
  uses = uses_of_labels(plan);
  std::map<std::string, size_t> parts;
  for (Group &group : plan.groups) {
    if (uses[group.label] > 1) group.label += "_" + ordinal(parts[group.label]++);
    group.name = pipeline.name + "_" + group.label;
  }
}

}  // namespace sluice
