#include "ir/called_functions.h"

namespace sluice {

void add_called_functions(const Program &program, const Expr &e, std::set<FunctionId> &functions) {
  for_each_node(e, [&](const Expr &node) {
    if (node->op == Op::Call && functions.insert(node->function).second)
      add_called_functions(program, program[node->function].body, functions);
  });
}

void add_functions_in_lanes(const Program &program, const Plan &plan,
                            std::set<FunctionId> &functions) {
  const auto is_in_lanes = [](const Expr &e) {
    return is_reduce(e) && !e->vars.empty() && e->vars.back()->loop.mapping == Mapping::Lanes;
  };
  for (const Group &group : plan.groups) {
    for (const Step &step : group.steps) {
      if (step.has_lanes() || contains(step.value, is_in_lanes))
        add_called_functions(program, step.value, functions);
    }
  }
}

}  // namespace sluice
