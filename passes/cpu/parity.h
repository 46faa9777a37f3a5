// What becomes of `x / 2` and `x % 2` where x is known to be even, or odd, and of `x / 8` and
// `x % 8` in a cell of 8 columns.
#pragma once

#include "ir/kernel.h"
#include "ir/linear.h"
#include "ir/program.h"

namespace sluice::cpu {

/// If `e` halves `var` plus an entry value: that value, without its constant.
std::optional<Linear> phase_of_halves(const Expr &e, const Var &var);
/// Whether `e` makes a choice by the remainder of `var` plus a constant.
bool chooses_by_parity(const Expr &e, const Var &var);

/// `e` where `var + phase` is `2 * half + parity`. With a null `half`, only remainders change.
Expr with_parity(const Program &program, const Expr &e, const Var &var, const Expr &half,
                 int parity, const Linear &phase = {});

/// The small number or power of two, from 3 up, by which `e` divides `var` in an index, or over
/// which an index repeats. 1 if there is none.
int64_t cell_width(const Expr &e, const Var &var);
/// `e` where `var` is `width * cell + lane`.
Expr in_cell(const Expr &e, const Var &var, int64_t width, const Var &cell, const Var &lane);

/// `2 * pair + 1 - left + 1` as `2 * pair - left + 2`, which Clang can tell is a neighbour.
Expr with_one_constant(const Expr &e, const Var &pair);

/// The code of two neighbouring columns, each of which ends in a store, or in a loop of them over
/// channels. Clang makes vectors of those stores only if nothing comes between them.
Block with_stores_together(Block even, Block odd);

/// `e` with `suffix` after the name of each of its Lets.
Expr with_renamed_lets(const Expr &e, const std::string &suffix);

}  // namespace sluice::cpu
