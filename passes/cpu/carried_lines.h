// A recurrence along rows steps several of them by turns, each with its last value in a register.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// `loop` is one of the recurrence's, inside those over `counters`, in a strip that ends at
/// `right`. Gives the branch for a full strip, or nothing unless each round reads what the last
/// stored.
std::optional<If> with_carried_lines(KernelBuilder &builder, const Expr &loop,
                                     const std::vector<Var> &counters, const Expr &right);

}  // namespace sluice::cpu
