// Compares generated code with `ref`, at small sizes and at those that its plan calls for.
#pragma once

#include <chrono>
#include <memory>

#include "driver/compilation.h"
#include "driver/verify/comparison.h"
#include "driver/verify/reference.h"
#include "driver/verify/samples.h"

namespace sluice {

struct Findings {
  /// The first difference, or why nothing can be said.
  std::optional<std::string> failure;
  size_t calls = 0;
  /// What was left unchecked.
  std::vector<Diagnostic> warnings;
};

class Verifier {
 public:
  struct Setup {
    Givens givens;
    Linkage linkage;
    uint64_t seed = 1;
    /// For one call of `ref`.
    int64_t max_steps = 0;
    /// For all the calls of the generated code. If 0, it follows from the work that `ref` did.
    std::chrono::seconds timeout{};
    /// Runs on another thread if one call of `ref` takes that long, as imported C can make it.
    std::function<void(std::chrono::seconds)> on_hang;
  };

  /// Throws InputError if no call passes the pipeline's checks.
  Verifier(const Compilation &compilation, Setup setup);

  /// `runner` was built from `module`. Throws InputError if `ref` cannot finish enough calls.
  Findings check(const Module &module, const Target &target, Runner &runner);

 private:
  struct Trial {
    Call call;
    /// It has no arguments until `ref` has finished.
    Expectation expected;
    std::optional<Diagnostic> refusal;

    [[nodiscard]] bool is_done() const { return !expected.arguments.empty(); }
  };
  struct Round {
    /// Whether the target runs scalar code under QEMU, where one `exp` takes thousands of steps'
    /// time.
    bool is_slow = false;
    std::vector<const Trial *> trials;
    std::vector<Diagnostic> warnings;
  };

  /// Both return false if `ref` stopped in a way that the generated code would not.
  bool add_small_calls(Round &round);
  bool add_planned_calls(Round &round, const Module &module, const Target &target);
  bool run_reference(Trial &trial);
  [[nodiscard]] double predicted_steps(const EntryValues &entry) const;
  [[nodiscard]] std::chrono::seconds time_for(int64_t steps) const;
  std::vector<Result> run_in_time(Runner &runner, const Round &round) const;
  [[nodiscard]] Findings compare(const Round &round, const std::vector<Result> &results) const;
  [[nodiscard]] Diagnostic warning(const Span &span, const std::string &message) const;

  const Program &program_;
  const Pipeline &pipeline_;
  Setup setup_;
  /// Then C may keep state, so `ref` must make just the calls that the target does, in order.
  bool has_host_calls_ = false;
  std::unique_ptr<Reference> reference_;
  std::vector<Trial> small_;
  std::map<std::pair<std::string, Grain>, Trial> planned_;
};

}  // namespace sluice
