// The functions that a caller sees: checks, copies and launches.
#pragma once

#include "emit/backend.h"
#include "emit/interface.h"

namespace sluice {

struct HostContext {
  const Program &program;
  const Backend &backend;
  const Target &target;
  const std::string &source_array;
  const std::map<const Kernel *, std::string> &kernel_names;
  Namer &namer;
  CPrinter &printer;
};

/// Both of a pipeline's exported functions.
std::string host_functions(const LoweredPipeline &lowered, const Exports &exports,
                           const HostContext &context);
/// Only the one on plain pointers, which calls the other.
std::string plain_function(const LoweredPipeline &lowered, const Exports &exports,
                           const HostContext &context);

}  // namespace sluice
