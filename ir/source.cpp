#include "ir/source.h"

#include <fmt/format.h>
#include <llvm/Support/JSON.h>

#include <algorithm>

namespace sluice {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

}  // namespace

std::string diagnostic(const Span &span, const std::string &severity, const std::string &message) {
  if (span.file == nullptr) return "sluice: " + severity + ": " + message;
  const std::string &text = span.file->text;
  const size_t start = span.begin == 0 ? 0 : text.find_last_of("\r\n", span.begin - 1) + 1;
  const size_t stop = std::min(text.find_first_of("\r\n", span.begin), text.size());

  // Tabs are kept so that the caret lines up however wide the terminal draws them.
  std::string caret;
  for (size_t at = start; at < span.begin; at++) {
    if (starts_character(text[at])) caret += text[at] == '\t' ? '\t' : ' ';
  }
  const size_t column = caret.size() + 1;
  caret += '^';
  for (size_t at = span.begin + 1; at < std::min(span.end, stop); at++) {
    if (starts_character(text[at])) caret += '~';
  }
  std::string line = llvm::json::fixUTF8(text.substr(start, stop - start));
  std::ranges::replace_if(line, [](char c) { return c >= 0 && c < ' ' && c != '\t'; }, '?');
  return fmt::format("{}:{}:{}: {}: {}\n{}\n{}", span.file->path, span.line(), column, severity,
                     message, line, caret);
}

int Span::line() const {
  if (file == nullptr) return 0;
  int number = 1;
  for (size_t at = 0; at < begin; at++) {
    const char c = file->text[at];
    if (c == '\n' || (c == '\r' && file->text[at + 1] != '\n')) number++;
  }
  return number;
}

InputError::InputError(const Span &span, const std::string &message)
    : std::runtime_error(diagnostic(span, "error", message)) {}

InputError::InputError(const std::string &path, const std::string &message)
    : std::runtime_error(path + ": error: " + message) {}

}  // namespace sluice
