// A pipeline's parameters, and the way from them through its body to its outputs.
#pragma once

#include "frontend/builder.h"

namespace sluice {

struct CheckedPipeline {
  Pipeline pipeline;
  /// As in Builder.
  std::vector<InlinedCall> inlined;
  std::vector<std::string> skipped_names;
};

/// `host_calls` counts those of the whole program.
CheckedPipeline check_pipeline(const ast::Pipeline &source, FileScope &file, size_t &host_calls);

}  // namespace sluice
