// A call to a C function on the host, and what it may do to its arguments.
#pragma once

#include "frontend/builder.h"

namespace sluice {

/// Returns a read of the function's result, or null if that is not used.
Expr check_host_call(const ast::Expr &call, const CFunction &function, bool uses_result,
                     Scope &scope, Builder &builder);

}  // namespace sluice
