// What becomes of `x / 2` and `x % 2` where x is known to be even, or odd, and of `x / 8` and
// `x % 8` in a cell of 8 columns.
#pragma once

#include "ir/program.h"

namespace sluice::cpu {

/// Whether `e` halves `var` plus a constant.
bool halves(const Expr &e, const Var &var);
/// Whether `e` makes a choice by the remainder of that.
bool chooses_by_parity(const Expr &e, const Var &var);

/// `e` where `var` is `2 * half + parity`. With a null `half`, only remainders change.
Expr with_parity(const Program &program, const Expr &e, const Var &var, const Expr &half,
                 int parity);

/// The power of two, from 4 up, by which `e` divides `var` in an index. 1 if there is none.
int64_t cell_width(const Expr &e, const Var &var);
/// `e` where `var` is `width * cell + lane`.
Expr in_cell(const Expr &e, const Var &var, int64_t width, const Var &cell, const Var &lane);

/// `e` with `suffix` after the name of each of its Lets.
Expr with_renamed_lets(const Expr &e, const std::string &suffix);

}  // namespace sluice::cpu
