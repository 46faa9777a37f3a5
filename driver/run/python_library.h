// Generated files as a shared library for the Python package. toolchains.cpp builds it.
#pragma once

#include "driver/run/c_environment.h"
#include "ir/target.h"

namespace sluice {

struct PythonLibrary {
  std::string path;
  /// What the linked C files include.
  std::vector<std::string> linked_headers;
};

/// `folder` holds the generated files and harness/call.c. `source` names the one to compile.
PythonLibrary build_python_library(const Target &target, const TemporaryFolder &folder,
                                   const std::string &source, const CCode &code,
                                   const Linkage &linkage, bool emulates_cuda);

/// The text of a file in driver/python/shim/.
std::string_view python_shim_file(std::string_view name);

}  // namespace sluice
