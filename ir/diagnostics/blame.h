// Which line of the user's the compiler is at work on, so that a fault of its own can name it.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/diagnostics/source.h"

namespace sluice {

/// An InternalError that has its place in the source. what() is its text, ready to print.
class LocatedError : public InternalError {
 public:
  explicit LocatedError(const Diagnostic &diagnostic);

  [[nodiscard]] const Diagnostic &diagnostic() const { return *diagnostic_; }

 private:
  std::shared_ptr<const Diagnostic> diagnostic_;
};

/// Runs `work`. A fault of the compiler's within it, which has no place yet, gets `span`.
void blaming(const Span &span, llvm::function_ref<void()> work);
/// The span of the innermost `blaming` that this thread is in. A signal handler may ask.
Span blamed_span();

}  // namespace sluice
