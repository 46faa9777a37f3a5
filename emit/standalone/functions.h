// The functions that a caller sees with no runtime: on plain pointers, strides and scratch memory.
#pragma once

#include "emit/host/host_code.h"

namespace sluice {

struct StandaloneText {
  /// For the header.
  std::string includes;
  std::string declarations;
  /// For the source file.
  std::string definitions;
};

/// `builder` is a free name, for the function that builds OpenCL's kernels. Throws InputError for a
/// pipeline that needs the runtime.
StandaloneText standalone_functions(const Module &module, const std::vector<Exports> &exports,
                                    const std::string &builder, const HostContext &context);

}  // namespace sluice
