// A stage with no shape, when it has to be in memory after all.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// Memory is no choice for a stage whose bounds hold this many values for each one that is read.
constexpr double most_values_per_read = 16;

/// Empty for a shapeless stage that no buffer could hold.
Exprs shape_in_memory(const Array &stage);

/// Moves a shapeless stage's region to start at 0, and makes that its shape.
void give_shape(Program &program, Pipeline &pipeline, std::vector<Group> &groups, ArrayId id);

}  // namespace sluice
