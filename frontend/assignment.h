// Statements that make a new version of a variable.
#pragma once

#include "frontend/builder.h"

namespace sluice {

void check_assignment(const ast::Statement &source, Scope &scope, Builder &builder);

/// An array with no indices stands for its element at `point`, if it has the shape of `target`.
Value whole_value(const ast::Expr &e, const Array &target, const Exprs &point, Scope &scope,
                  Builder &builder);
/// Whether the stage, which has a shape, only reads another array at its own indices.
bool is_whole_copy(const Array &stage);
/// New indices for a copy of `array`.
std::vector<Var> indices_for(const Array &array);
/// Gives the OpenOutput `name` the elements of `from`.
void define_output(const ast::Name &name, ArrayId from, Scope &scope, Builder &builder);
/// A Scatter that does nothing unless `condition` holds. That may be null.
Expr scatter_if(const Expr &condition, Exprs point, const Expr &value, Reduction combine,
                const Span &span);

}  // namespace sluice
