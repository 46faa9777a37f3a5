// Checks a schedule's names and numbers. Whether it can be honoured depends on the target.
#pragma once

#include "frontend/check_pipeline.h"

namespace sluice {

/// Checks the names of its pipeline and its targets. Both functions add to the file's faults.
void check_schedule_head(const ast::Schedule &schedule, FileScope &file);

/// Adds the lines of the pipeline's own schedules, and then those of its callees. It has the
/// program's arrays from `first_array` on.
void add_schedules(const Sources &sources, FileScope &file, size_t first_array,
                   CheckedPipeline &checked);

}  // namespace sluice
