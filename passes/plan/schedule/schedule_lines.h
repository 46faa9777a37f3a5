// Which lines of a pipeline's schedules hold for a target, and whether they name what there is.
#pragma once

#include "ir/plan.h"

namespace sluice {

bool contradicts(const Directive &a, const Directive &b);
/// In the order of the source. A line for this target overrides one for every target that it
/// contradicts; any other contradiction throws InputError.
Schedule lines_for(const Schedule &all, const Target &target, std::vector<DroppedLine> &dropped);

/// Throws InputError for an array or an axis that neither the source nor the plan has. `written`
/// is the program before any pass, and `source` the pipeline in that.
void check_names(const Program &written, const Pipeline &source, const Program &program,
                 const Plan &plan, const Directive &line);

}  // namespace sluice
