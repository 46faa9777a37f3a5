// Other programs. No command goes through a shell.
#pragma once

#include <string>
#include <vector>

namespace sluice {

using Command = std::vector<std::string>;

struct Outcome {
  /// Negative if the program did not exit by itself.
  int status = 0;
  std::string output;
  std::string errors;
};

/// The program's path. Throws MissingTool, which names `package`, if it is not installed.
std::string find_tool(const std::string &name, const std::string &package);
/// `command[0]` is a path.
Outcome run_program(const Command &command, const std::string &input = "");

inline Command operator+(Command command, const Command &more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

}  // namespace sluice
