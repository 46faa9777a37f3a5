// What a launch must pass to a kernel: each array with its strides, and the host's values.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// For `e`, if every array that it reads is in memory.
int64_t argument_bytes(const Program &program, const Expr &e);

/// What planning may use. The rest is for the sizes and scratch memory that lowering adds.
inline int64_t argument_budget(const Target &target) { return target.argument_bytes - 96; }

/// Whether the group's kernel would have too many arguments once it computes the stage.
bool overflows_arguments(const Program &program, const Group &group, ArrayId stage,
                         const Target &target);

}  // namespace sluice
