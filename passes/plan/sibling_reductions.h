// Reductions over one range share a loop, and so what they read.
#pragma once

#include "ir/nest.h"

namespace sluice {

/// Binds such reductions in the step's value to neighbouring Lets, each marked `shares_loop`.
void join_reductions(const Program &program, const Group &group, Step &step);
/// Drops what a schedule asks of the loops that are left in the step, unless `is_possible`. A
/// constant range can always be unrolled.
void drop_mappings(Step &step,
                   llvm::function_ref<bool(const Expr &reduction, const Var &)> is_possible);

}  // namespace sluice
