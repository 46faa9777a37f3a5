// A `fn` with loops or variables, as an expression.
//
// Its statements are nodes of type Void, so that whatever looks for reads of arrays finds theirs.
// Every node with statements in it `guards` them, which keeps passes from moving anything out. An
// `if` is a Select, and a `let` is a Let around the statements that follow it.
#pragma once

#include "ir/program.h"

namespace sluice {

/// One result of `body`, which starts with `parameters` set to `values`.
Expr procedure(const Program &program, size_t head, size_t result,
               const std::vector<Var> &parameters, Exprs values, const Expr &body);
const ProcedureHead &head_of(const Program &program, const Expr &procedure);
bool has_procedure(const Expr &e);

Expr sequence(Exprs statements);
Expr branch(const Expr &condition, const Expr &then, const Expr &otherwise);
/// `body` for each value of the range, whose ends are computed once.
Expr loop_over(const ReductionRange &range, const Expr &body, const Span &span);
/// Runs until a Break or a Return.
Expr endless_loop(const Expr &body, const Span &span);
/// The range of a Loop that has one.
ReductionRange range_of_loop(const Expr &loop);
/// How often a Loop runs its body. If that is not constant, an estimate.
double rounds_of(const Expr &loop);
Expr break_out();
Expr return_with(Exprs values);

/// `body` with a variable that starts as `initial`, or with an array of `shape` that starts as 0.
Expr local(const Var &var, const Expr &initial, const Exprs &shape, const Expr &body);
/// Two Gets are equal only with the same `version`, so no Set may come between two that have one.
Expr get(const Var &var, int64_t version, const Exprs &indices);
Expr set(const Var &var, const Expr &value, const Exprs &indices);
/// Of a Get or a Set. They are in range.
Exprs indices_of(const Expr &access);

/// Whether what follows the statement is never reached.
bool always_leaves(const Expr &statement);

}  // namespace sluice
