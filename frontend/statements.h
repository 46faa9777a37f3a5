// A pipeline's statements, and the versions that its loops and branches carry.
#pragma once

#include "frontend/builder.h"

namespace sluice {

/// `scope` holds the parameters, and is left with their last versions.
void check_body(const ast::Pipeline &source, Scope &scope, Builder &builder);

}  // namespace sluice
