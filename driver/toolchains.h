// Building generated files, with the harness, into something that runs here.
#pragma once

#include "driver/files.h"
#include "driver/process.h"
#include "ir/target.h"

namespace sluice {

struct Executable {
  Command command;
  /// Empty on the target's own hardware.
  std::string emulator;
};

/// `folder` holds the generated files and harness/call.c. `source` names the one to compile.
/// `seed` varies the CUDA emulator's order of threads, and its garbage.
Executable build_executable(const Target &target, const TemporaryFolder &folder,
                            const std::string &source, uint64_t seed);

/// The text of a file in driver/harness/.
std::string_view harness_file(std::string_view name);

}  // namespace sluice
