// Which values a loop along a row binds to names.
#pragma once

#include "ir/plan.h"

namespace sluice::cpu {

/// Inlining binds an index for each read, and reads often have the same.
Expr without_repeated_lets(const Expr &value);

/// Reads the narrow operands of a `?:`, `&&` or `||` before it, since GCC has no masked load for
/// them.
Expr with_early_reads(const Program &program, const Step &step, const Expr &value);

}  // namespace sluice::cpu
