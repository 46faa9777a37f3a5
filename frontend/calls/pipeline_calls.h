// A call to a pipeline, which is checked again where it is called.
#pragma once

#include "frontend/builder.h"

namespace sluice {

/// Returns the outputs that the call leaves out. Their arrays are called `names`, as far as those
/// go.
std::vector<ArrayId> inline_call(const ast::Expr &call, const ast::Pipeline &callee,
                                 const std::vector<std::string> &names, Scope &caller,
                                 Builder &builder);

}  // namespace sluice
