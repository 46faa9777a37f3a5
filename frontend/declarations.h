// The `let` and `var` statements of a pipeline.
#pragma once

#include "frontend/builder.h"

namespace sluice {

/// `is_passed_on` says that its value goes nowhere but to host calls.
void check_let(const ast::Statement &source, bool is_passed_on, Scope &scope, Builder &builder);
void check_variable(const ast::Statement &source, Scope &scope, Builder &builder);
/// Declares one name of a `let`. In a tuple, `_` stands for a part that is not needed.
void declare_part(const ast::Statement &source, size_t part, const Symbol &symbol, Scope &scope);
/// After an error in any statement, so that the uses of what it declares give no more.
void declare_faulty(const ast::Statement &source, Scope &scope);

}  // namespace sluice
