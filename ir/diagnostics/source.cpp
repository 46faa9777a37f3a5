#include "ir/diagnostics/source.h"

#include "ir/diagnostics/diagnostic.h"

namespace sluice {
namespace {

std::string text_of(const std::vector<Diagnostic> &diagnostics) {
  std::string text;
  for (const Diagnostic &each : diagnostics) text += (text.empty() ? "" : "\n") + to_text(each);
  return text;
}

}  // namespace

int Span::line() const {
  if (file == nullptr) return 0;
  int number = 1;
  for (size_t at = 0; at < begin; at++) {
    const char c = file->text[at];
    if (c == '\n' || (c == '\r' && file->text[at + 1] != '\n')) number++;
  }
  return number;
}

InputError::InputError(Code code, const Span &span, const std::string &message)
    : InputError(error_at(code, span, message)) {}

InputError::InputError(const Span &span, const std::string &message)
    : InputError(Code::Refused, span, message) {}

InputError::InputError(const std::string &path, const std::string &message)
    : InputError(Diagnostic{.code = Code::BadFile, .message = message, .path = path}) {}

InputError::InputError(const Diagnostic &diagnostic) : InputError(std::vector{diagnostic}) {}

InputError::InputError(const std::vector<Diagnostic> &diagnostics)
    : std::runtime_error(text_of(diagnostics)),
      diagnostics_(std::make_shared<std::vector<Diagnostic>>(diagnostics)) {}

}  // namespace sluice
