// Which arrays are still to be read, at each point of a pipeline.
#pragma once

#include "ir/plan.h"

namespace sluice {

using Live = std::set<ArrayId>;

/// Visits each instruction that is needed, with what is live after it. Within a loop it may visit
/// one several times; the last has the largest set.
void visit_live_instructions(
    const Program &program, const Pipeline &pipeline, const Plan &plan,
    const std::function<void(const Instruction &, const Effects &, const Live &)> &visitor);

void remove_dead_instructions(const Program &program, Pipeline &pipeline, const Plan &plan);

}  // namespace sluice
