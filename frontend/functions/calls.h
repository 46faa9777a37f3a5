// Calls of a `fn`. It is checked once for each set of types, constants and arrays that it is given.
#pragma once

#include "frontend/scope.h"

namespace sluice {

/// Returns each of its results.
std::vector<Value> call_function(const ast::Expr &call, const ast::Function &callee, Scope &caller);

/// Checks a function that means the same in every call. Any other is checked where it is called.
void check_function(const ast::Function &source, FileScope &file);

}  // namespace sluice
