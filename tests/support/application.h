// Pipelines, each compiled from a file of its own, and a program in tests/callers that calls them.
#pragma once

#include "tests/support/support.h"

namespace sluice::testing {

constexpr std::array gpu_targets{"cuda", "opencl"};
constexpr std::array hosted_targets{"c", "cuda", "opencl"};

class Application {
 public:
  explicit Application(std::string target_name) : target_(std::move(target_name)) {}

  Application &add(const std::string &stem, const std::string &text, const Command &flags = {});
  /// Adds files or flags to the command that builds it.
  Application &with(const Command &arguments);
  /// Fails the test unless the program builds, and exits with 0. Under a `launcher`, nothing may be
  /// written to standard error either.
  void run(const std::string &caller, const Command &launcher = {});

  /// Puts each function that a file in tests/callers calls as `__real_NAME` behind its
  /// `__wrap_NAME`.
  Application &wrapping(const std::string &file);

 private:
  std::string target_;
  TemporaryFolder folder_;
  Command arguments_;
};

}  // namespace sluice::testing
