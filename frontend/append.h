// `append`, as stages and a scatter that have no order of their own.
#pragma once

#include "frontend/builder.h"

namespace sluice {

void check_append(const ast::Statement &source, Scope &scope, Builder &builder);

}  // namespace sluice
