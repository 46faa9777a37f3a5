// Reads and writes of the variables and arrays that a `fn` has of its own.
#pragma once

#include "frontend/scope.h"

namespace sluice {

/// Outside an array with no border, it is 0.
Expr read_local(const LocalSymbol &local, const Exprs &indices);
/// Outside an array, it does nothing.
Expr write_local(const LocalSymbol &local, const Exprs &indices, const Expr &value);
/// Throws for an index that is never in range, unless a border `may_apply`.
Exprs local_indices(const LocalSymbol &local, const std::vector<ast::Expr> &subscripts,
                    bool may_apply, Scope &scope);

}  // namespace sluice
