// A pipeline's parameters, and the way from them through its body to its outputs.
#pragma once

#include "frontend/file_scope.h"

namespace sluice {

/// Adds the pipeline's arrays to the file's program. `host_calls` counts the sites so far.
Pipeline check_pipeline(const ast::Pipeline &source, FileScope &file, size_t &host_calls);

}  // namespace sluice
