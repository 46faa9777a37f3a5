// A callee's schedule applies where it is called, as far as it can.
#pragma once

#include "ir/plan.h"
#include "ir/target.h"

namespace sluice {

/// Takes the lines of each pipeline, and throws InputError unless it can honour them all.
using Planner = llvm::function_ref<Planned(const std::vector<Schedule> &)>;

/// Each pipeline of the result lists the lines of its callees that had to be dropped.
Planned plan_with_callees_lines(const Program &written, const Target &target, Planner planner);

}  // namespace sluice
