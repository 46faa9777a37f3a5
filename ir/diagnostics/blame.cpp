#include "ir/diagnostics/blame.h"

#include <llvm/Support/SaveAndRestore.h>

#include <variant>

#include "ir/diagnostics/diagnostic.h"

namespace sluice {
namespace {

thread_local Span innermost;

[[noreturn]] void throw_at(const Span &span, const std::exception &error) {
  Diagnostic located = error_at(Code::Refused, span, error.what());
  located.severity = Diagnostic::Severity::InternalError;
  located.code.reset();
  throw LocatedError(located);
}

}  // namespace

LocatedError::LocatedError(const Diagnostic &diagnostic)
    : InternalError(to_text(diagnostic)), diagnostic_(std::make_shared<Diagnostic>(diagnostic)) {}

void blaming(const Span &span, llvm::function_ref<void()> work) {
  if (span.file == nullptr) return work();
  const llvm::SaveAndRestore inner(innermost, span);
  try {
    work();
  } catch (const LocatedError &) {
    throw;
  } catch (const std::logic_error &error) {
    throw_at(span, error);
  } catch (const std::bad_optional_access &error) {
    throw_at(span, error);
  } catch (const std::bad_variant_access &error) {
    throw_at(span, error);
  }
}

Span blamed_span() { return innermost; }

}  // namespace sluice
