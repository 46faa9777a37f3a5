// The failures that have an exit status of their own. InputError is status 1.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace sluice {

/// Status 2.
class UsageError : public std::runtime_error {
 public:
  explicit UsageError(const std::string &message, std::string meant = "")
      : std::runtime_error(message), suggestion(std::move(meant)) {}

  /// What may have been meant instead of a misspelt name.
  std::string suggestion;
};

/// Status 3. The message says what to install.
class MissingTool : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Status 1: generated code did not build, or failed when it ran.
class RunError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace sluice
