// A recurrence along rows steps several of them by turns, each with its last value in a register.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// `loop` is one of the recurrence's, inside those over `counters`. Gives the branch for a full
/// tile, or nothing unless each iteration reads what the last stored.
std::optional<If> with_carried_lines(KernelBuilder &builder, const Expr &loop,
                                     const std::vector<Var> &counters);

}  // namespace sluice::cpu
