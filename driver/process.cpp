#include "driver/process.h"

#include <fmt/format.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>

#include <array>

#include "driver/errors.h"
#include "driver/files.h"

namespace sluice {

std::string find_tool(const std::string &name, const std::string &package) {
  const llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(name);
  if (!path || !llvm::sys::fs::can_execute(*path))
    throw MissingTool(fmt::format("{} was not found; install {}", name, package));
  return *path;
}

Outcome run_program(const Command &command, const std::string &input) {
  const TemporaryFolder folder;
  const std::array streams{folder / "in", folder / "out", folder / "err"};
  write_files({{streams[0], input}, {streams[1], ""}, {streams[2], ""}});
  const std::vector<llvm::StringRef> arguments(command.begin(), command.end());
  std::string failure;
  const int status = llvm::sys::ExecuteAndWait(
      command[0], arguments, std::nullopt, {streams[0], streams[1], streams[2]}, 0, 0, &failure);
  return {status, read_file(streams[1]), read_file(streams[2]) + failure};
}

}  // namespace sluice
