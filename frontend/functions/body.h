// The statements of a `fn`.
#pragma once

#include "frontend/scope.h"

namespace sluice {

/// `scope` holds the parameters. Comments that belong to no name are added to `comment`.
Expr check_function_body(const ast::Function &source, Scope &scope, Comment &comment);

/// One result of the statements as an expression. Null if they have loops or variables.
Expr as_expression(const Expr &statements, size_t result);

}  // namespace sluice
