// Kernels as they start, before anything is fused into them.
#pragma once

#include "ir/plan.h"
#include "ir/target.h"

namespace sluice {

/// The kernel that writes a shaped stage, or makes an update's stores.
Group group_for(const Program &program, ArrayId id, const Target &target, const Schedule &schedule);

/// Has `step` write one more array.
void add_output(Step &step, ArrayId id, const Expr &value);
/// `value`, a step's, with `edit` applied to the Tuple that it ends in.
Expr with_results(const Expr &value, const std::function<void(Exprs &)> &edit);

}  // namespace sluice
