#include "driver/run/c_environment.h"

#include <llvm/ADT/StringExtras.h>

#include "driver/errors.h"
#include "driver/run/toolchains.h"
#include "emit/emit.h"

namespace sluice {
namespace {

/// Those of the flags that mpicc adds which start with `prefix`.
Command mpi_flags(llvm::StringRef prefix) {
  const Outcome outcome =
      run_program({find_tool("mpicc", "libopenmpi-dev and openmpi-bin"), "-show"});
  if (outcome.status != 0)
    throw MissingTool("mpicc does not work; install libopenmpi-dev and openmpi-bin\n" +
                      outcome.errors);
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(outcome.output, words);
  Command flags;
  for (const llvm::StringRef word : words) {
    if (word.starts_with(prefix)) flags.push_back(word.str());
  }
  return flags;
}

std::vector<std::string> mpi_folders() {
  std::vector<std::string> folders = mpi_flags("-I");
  for (std::string &folder : folders) folder.erase(0, 2);
  return folders;
}

}  // namespace

std::map<std::string, std::string_view> freestanding_headers() {
  std::map<std::string, std::string_view> headers;
  for (const char *name : {"math.h", "sluice_internal/freestanding_math.h"})
    headers[name] = runtime_header("sluice_internal/freestanding_math.h");
  for (const char *name : {"assert.h", "stdio.h", "stdlib.h", "string.h"})
    headers[name] = harness_file("hexagon_library.h");
  return headers;
}

SearchOptions search_options(const std::vector<std::string> &include_folders, bool is_for_hexagon) {
  SearchOptions options{include_folders, is_for_hexagon};
  if (is_for_hexagon) {
    options.built_in_headers = freestanding_headers();
  } else {
    options.find_mpi = mpi_folders;
  }
  for (const std::string_view name : common_runtime_headers)
    options.built_in_headers.emplace(name, runtime_header(name));
  return options;
}

Command include_flags(const CCode &code) {
  Command flags;
  for (const std::string &folder : code.include_folders) flags.insert(flags.end(), {"-I", folder});
  return flags;
}

Command library_flags(const CCode &code) {
  return (code.uses_mpi ? mpi_flags("-L") + mpi_flags("-l") : Command{}) + Command{"-lm"};
}

}  // namespace sluice
