// Short reductions as plain arithmetic.
#pragma once

#include "ir/program.h"
#include "ir/target.h"

namespace sluice {

Expr unroll_reductions(const Program &program, const Target &target, const Expr &e);
/// `start` combined with each term of a Reduce node in turn, or null if it is not that short.
Expr unroll_onto(const Program &program, const Target &target, const Expr &reduction,
                 const Expr &start);

}  // namespace sluice
