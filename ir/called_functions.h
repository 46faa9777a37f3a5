// Which functions an expression or a vector loop reaches.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// Adds those that `e` calls, directly or not.
void add_called_functions(const Program &program, const Expr &e, std::set<FunctionId> &functions);
void add_functions_in_lanes(const Program &program, const Plan &plan,
                            std::set<FunctionId> &functions);

/// The functions that a C compiler must vectorise, as parts of their callers' loops.
template <class Pipelines>
std::set<FunctionId> functions_in_lanes(const Program &program, const Pipelines &pipelines,
                                        const Target &target) {
  std::set<FunctionId> functions;
  if (!target.is_plain_c()) return functions;
  for (const PlannedPipeline &each : pipelines)
    add_functions_in_lanes(program, each.plan, functions);
  return functions;
}

}  // namespace sluice
