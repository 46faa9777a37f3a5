// A kernel is named for its array and, if that has several, for what it does to it.
#pragma once

#include "ir/plan.h"

namespace sluice {

void name_kernels(const Program &program, const Pipeline &pipeline, Plan &plan);

}  // namespace sluice
