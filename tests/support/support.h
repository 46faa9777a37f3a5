// What the tests share.
#pragma once

#include <doctest/doctest.h>

#include <ostream>

#include "driver/compilation.h"
#include "driver/run/runner.h"
#include "driver/verify/reference.h"
#include "tests/support/folders.h"

namespace sluice::testing {

/// The .pipe files in a folder of the repository, in order.
std::vector<std::string> programs_in(const std::string &folder);

Compilation example(const std::string &name);
/// It may use and import the files in tests/programs.
Compilation compile_text(const std::string &text, bool is_strict = false);
/// The diagnostic that `text` gets, or an empty string.
std::string error_in(const std::string &text);
const Target &target(std::string_view name);

bool has(std::string_view text, std::string_view part);
/// How often a regular expression matches.
ptrdiff_t count_matches(const std::string &text, const std::string &pattern);
/// Fails the test unless `old` is there.
std::string replace_first(std::string text, const std::string &old, const std::string &replacement);

Tensor tensor_of(Type type, const Shape &shape, const std::vector<double> &values);
Tensor random_bytes(const Shape &shape, uint64_t seed = 1);
std::vector<double> values_of(const Tensor &tensor);

/// Generated files, which a test may change before it builds them.
struct Generated {
  Generated(const Compilation &compilation, std::string_view target_name);

  [[nodiscard]] Runner build(const Emulation &emulation = {}, const Linkage &linkage = {}) const {
    return {module, target, options, files, emulation, linkage};
  }
  void write_to(const TemporaryFolder &folder) const;

  const Target &target;
  Module module;
  EmitOptions options;
  std::vector<GeneratedFile> files;
};

/// The first difference from `ref`, or an empty string.
std::string difference_in(const Compilation &compilation, Runner &runner,
                          const std::vector<Call> &calls, const Command &launcher = {});
/// The same on the calls that `sluice verify` makes.
std::string difference_on(const Compilation &compilation, std::string_view target_name);

/// Checks that for each pipeline that the file exports.
void check_each_pipeline(const std::string &path, std::string_view target_name);
Command strict_warnings();
void require_success(const Command &command);
/// Runs the command line in this process.
Outcome sluice(const std::vector<std::string> &arguments);

/// Sets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::string &value);
  ~ScopedVariable();
  ScopedVariable(const ScopedVariable &) = delete;
  ScopedVariable &operator=(const ScopedVariable &) = delete;

 private:
  std::string name_;
  std::optional<std::string> before_;
};

}  // namespace sluice::testing
