#include <llvm/ADT/STLExtras.h>

#include "passes/host/passes.h"

namespace sluice {
namespace {

int assignments_to(const Var &var, const Instruction &root) {
  const auto *compute = root.as<Compute>();
  int count = compute != nullptr && compute->var == var ? 1 : 0;
  for (const Body *body : bodies_in(root)) {
    for (const Instruction &inner : *body) count += assignments_to(var, inner);
  }
  return count;
}

bool keeps_below_limit(const Expr &test, const Var &var) {
  return std::ranges::any_of(terms_of(Op::And, test), [&](const Expr &term) {
    return (term->op == Op::Lt && is_ref(term->args[0], var)) ||
           (term->op == Op::Gt && is_ref(term->args[1], var));
  });
}

/// Whether the last of `before` to set the variable gives it a constant that can still grow.
bool starts_low(std::span<const Instruction> before, const Var &var) {
  for (size_t i = before.size(); i-- > 0;) {
    if (assignments_to(var, before[i]) == 0) continue;
    const auto *compute = before[i].as<Compute>();
    return compute != nullptr &&
           as_integer(compute->value).value_or(INT64_MAX) < highest_integer(var->type);
  }
  return false;
}

void mark_within(Body &body) {
  for (const auto &[place, instruction] : llvm::enumerate(body)) {
    std::ranges::for_each(bodies_in(instruction), [](Body *inner) { mark_within(*inner); });
    auto *loop = instruction.as<Loop>();
    if (loop == nullptr || loop->body.empty()) continue;
    const Expr first_test = loop->leading_test();
    const auto *exit = loop->body.back().as<Branch>();
    for (Instruction &each : loop->body) {
      auto *step = each.as<Compute>();
      if (step == nullptr || step->value->op != Op::Add ||
          !is_ref(step->value->args[0], step->var) || !is_integer_value(step->value->args[1], 1) ||
          assignments_to(step->var, instruction) != 1)
        continue;
      if ((first_test && keeps_below_limit(first_test, step->var)) ||
          (exit != nullptr && exit->is_only_exit() &&
           keeps_below_limit(negation_of(exit->condition), step->var) &&
           starts_low(std::span(body).first(place), step->var)))
        step->value = make_exact(Op::Add, step->value->args);
    }
  }
}

}  // namespace

void mark_bounded_counters(Planned &planned, const Target & /*target*/) {
  for (PlannedPipeline &own : planned.pipelines) mark_within(own.pipeline.body);
}

}  // namespace sluice
