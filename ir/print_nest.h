// A kernel's nest as text, for `explain` and the tests of plans.
#pragma once

#include "ir/nest.h"

namespace sluice {

/// A line for each loop and each step, indented by two spaces for each loop around it.
std::vector<std::string> print_nest(const Program &program, const Group &group,
                                    const Target &target);

/// How the loop over a variable of a Reduce node runs.
Mapping mapping_of(const Expr &reduction, const Var &var);

}  // namespace sluice
