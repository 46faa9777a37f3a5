// Local rewrites that keep an expression's value and make it shorter.
#pragma once

#include "ir/program.h"

namespace sluice {

/// Folds constants, identities and what value ranges decide, and drops unused Lets.
Expr simplify(const Program &program, const Expr &e);

/// A Call as Lets of its arguments around the function's body.
Expr inline_call(const Program &program, const Expr &call);

}  // namespace sluice
