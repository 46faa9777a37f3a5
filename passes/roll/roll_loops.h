// Short reductions are planned term by term, and then written as the loops that the source has.
// The target's compiler unrolls them again.
#pragma once

#include "passes/roll/generalise.h"

namespace sluice {

/// Turns the unrolled reductions in `block` back into loops, where their terms are still alike.
/// Reads and Loads must not be elements yet. `later` is what follows the block and uses its
/// variables.
void roll_loops(Block &block, const Surroundings &place, const Expr &later = nullptr);
/// The Reduce node that the unrolled reduction `e` was, or null if its terms now differ.
Expr as_reduction(const Program &program, const Expr &e);
/// Whether `e` has a reduction that is better as a loop, which needs statements.
bool has_many_terms(const Expr &e);

}  // namespace sluice
