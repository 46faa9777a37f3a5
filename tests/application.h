// Pipelines, each compiled from a file of its own, and a program in tests/callers that calls them.
#pragma once

#include "tests/support.h"

namespace sluice::testing {

constexpr std::array gpu_targets{"cuda", "opencl"};
constexpr std::array hosted_targets{"c", "cuda", "opencl"};

class Application {
 public:
  explicit Application(std::string target_name) : target_(std::move(target_name)) {}

  Application &add(const std::string &stem, const std::string &text);
  /// Puts the files in `folder` in the place of the generated ones with their names.
  Application &replace_files(const std::string &folder);
  /// Adds files or flags to the command that builds it.
  Application &with(const Command &arguments);
  /// Fails the test unless the program builds, and exits with 0.
  void run(const std::string &caller);

 private:
  std::string target_;
  TemporaryFolder folder_;
  Command arguments_;
};

}  // namespace sluice::testing
