// From expressions that bind variables and loop to statements.
#pragma once

#include <set>

#include "ir/kernel.h"
#include "passes/analysis/invariants.h"

namespace sluice {

/// Appends the loop that Reduce nodes share and returns their values, or else does nothing and
/// returns none.
using ReductionLowering = std::function<Exprs(const Exprs &siblings, Block &block)>;

/// Appends the statements that `e` needs to `block`, and returns what is left: no Let, no Reduce.
Expr flatten(const Program &program, const Expr &e, Block &block,
             const ReductionLowering &lowering = {});
/// `body` in a loop over each range, outermost first.
Block in_loops(const Program &program, std::span<const ReductionRange> ranges, Block body);

}  // namespace sluice
