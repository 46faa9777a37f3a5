// Checks a schedule's names and numbers. Whether it can be honoured depends on the target.
#pragma once

#include "frontend/file_scope.h"

namespace sluice {

/// Checks the names of its pipeline and its targets. Both functions add to the file's faults.
void check_schedule_head(const ast::Schedule &schedule, FileScope &file);

/// Adds the schedule's lines to `pipeline`, which has the program's arrays from `first_array` on.
void add_schedule(const ast::Schedule &schedule, FileScope &file, size_t first_array,
                  Pipeline &pipeline);
/// Gives each array the number by which a schedule tells it from others of its name.
void number_assignments(Program &program, const Pipeline &pipeline);

}  // namespace sluice
