// Statements that make a new version of a variable.
#pragma once

#include "frontend/builder.h"

namespace sluice {

/// A `var`.
void check_variable(const ast::Statement &source, Scope &scope, Builder &builder);
void check_assignment(const ast::Statement &source, Scope &scope, Builder &builder);

}  // namespace sluice
