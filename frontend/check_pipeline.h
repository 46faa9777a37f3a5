// A pipeline's parameters and statements, checked and turned into stages.
#pragma once

#include "frontend/scope.h"

namespace sluice {

/// Adds the pipeline's arrays to `program`. `scope` starts empty.
Pipeline check_pipeline(const ast::Pipeline &source, Program &program, Scope &scope);

}  // namespace sluice
