// What becomes of `x / 2` and `x % 2` where x is known to be even, or odd.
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

/// `e` with `suffix` after the name of each of its Lets.
Expr with_renamed_lets(const Expr &e, const std::string &suffix);

}  // namespace sluice::cpu
