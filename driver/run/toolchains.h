// Building generated files and imported C into something that runs here.
#pragma once

#include "driver/run/c_environment.h"
#include "ir/target.h"

namespace sluice {

struct Executable {
  Command command;
  /// Empty on the target's own hardware.
  std::string emulator;
};

/// For `cuda`.
struct Emulation {
  /// Varies the order of threads, and the garbage in memory.
  uint64_t seed = 1;
  /// Counts sectors and bank conflicts, and so emulates even where there is a GPU.
  bool counts_accesses = false;
  /// What `hvx` code is lent as VTCM.
  int64_t vtcm_bytes = 0;
};

/// `folder` holds the generated files and harness/call.c. `source` names the one to compile.

Executable build_executable(const Target &target, const TemporaryFolder &folder,
                            const std::string &source, const CCode &code, const Linkage &linkage,
                            const Emulation &emulation);

/// The start of a command that builds a program for qemu-hexagon, with no C library.
Command hexagon_compiler();

/// The start of a command that builds .cu and .c files for the emulator, which it puts in `folder`.
Command cuda_emulator_command(const TemporaryFolder &folder, const Command &sources, uint64_t seed);

/// Builds the C text `source` into a shared library in `folder`, and returns its path.
std::string build_library(const TemporaryFolder &folder, const std::string &source,
                          const CCode &code, const Linkage &linkage, const Command &flags);

/// The text of a file in driver/harness/.
std::string_view harness_file(std::string_view name);

}  // namespace sluice
