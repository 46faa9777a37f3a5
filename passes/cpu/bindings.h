// Which values a loop along a row binds to names.
#pragma once

#include "ir/plan.h"

namespace sluice::cpu {

/// Inlining binds an index for each read, and reads often have the same.
Expr without_repeated_lets(const Expr &value);

/// Computes the Lets and loops in the operands of a `?:`, `&&` or `||` before it, unless it is a
/// guard. They would need an `if`, which a vector loop must not have.
Expr with_plain_arms(const Program &program, const Expr &value);

}  // namespace sluice::cpu
