// A plan as the lines of a schedule that ask for it.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// A `schedule` block for the pipeline on this target, with a paragraph for each kernel.
std::string plan_as_schedule(const Program &program, const PlannedPipeline &planned,
                             const Target &target);

}  // namespace sluice
