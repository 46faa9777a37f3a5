// A call to a pipeline, which is checked again where it is called.
#pragma once

#include "frontend/builder.h"

namespace sluice {

void inline_call(const ast::Expr &call, const ast::Pipeline &callee, Scope &caller,
                 Builder &builder);

}  // namespace sluice
