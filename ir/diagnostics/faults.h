// The errors of one run, so that the first need not be the last.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/ScopeExit.h>

#include "ir/diagnostics/diagnostic.h"

namespace sluice {

/// Abandons work that depends on something whose error is already known.
struct AlreadyReported {};

class Faults {
 public:
  /// Runs `work` and keeps its errors. False if it did not finish.
  bool attempt(llvm::function_ref<void()> work);
  /// A place has one error, however often it is checked.
  void add(Diagnostic error);

  /// While the result lives, each error also shows `calls`, which are outermost first.
  [[nodiscard]] auto within(const std::vector<Span> &calls) {
    calls_.insert(calls_.end(), calls.begin(), calls.end());
    return llvm::make_scope_exit(
        [this, count = calls.size()] { calls_.resize(calls_.size() - count); });
  }
  /// How many attempts have failed, with an error of their own or without.
  [[nodiscard]] size_t failures() const { return failures_; }
  /// Whether there is no point in looking for more.
  [[nodiscard]] bool is_full() const;
  /// Throws them as one InputError, each file's in the order of its lines.
  void throw_if_any() const;

 private:
  std::vector<Diagnostic> errors_;
  std::vector<Span> calls_;
  size_t failures_ = 0;
};

}  // namespace sluice
