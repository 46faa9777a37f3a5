#include "ir/diagnostics/diagnostic.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/JSON.h>

#include <algorithm>

namespace sluice {
namespace {

std::string as_utf8(const std::string &text) {
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

size_t line_start(const std::string &text, size_t at) {
  return at == 0 ? 0 : text.find_last_of("\r\n", at - 1) + 1;
}

size_t column_of(const std::string &text, size_t at) {
  const size_t start = line_start(text, at);
  const auto starts_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; };
  return 1 + static_cast<size_t>(
                 std::ranges::count_if(as_utf8(text.substr(start, at - start)), starts_character));
}

Excerpt excerpt_of(const Span &span, const std::string &label) {
  const std::string &text = span.file->text;
  const size_t end = std::clamp(span.end, span.begin, text.size());
  const size_t start = line_start(text, span.begin);
  return {.path = span.file->path,
          .line = static_cast<size_t>(span.line()),
          .column = column_of(text, span.begin),
          .end_line = static_cast<size_t>(Span{span.file, end, end}.line()),
          .end_column = column_of(text, end),
          .text = as_utf8(text.substr(start, text.find_first_of("\r\n", span.begin) - start)),
          .label = label};
}

/// Case is free, and two letters that changed places are one slip.
size_t slips_between(llvm::StringRef a, llvm::StringRef b) {
  const size_t edits = a.edit_distance_insensitive(b);
  return edits == 2 && std::ranges::is_permutation(a, b) ? 1 : edits;
}

}  // namespace

Diagnostic &Diagnostic::label(const Span &span, const std::string &text) {
  if (span.file != nullptr && !ranges.empty()) ranges.push_back(excerpt_of(span, text));
  return *this;
}

Diagnostic &Diagnostic::suggest(std::string_view misspelt, const std::vector<std::string> &known) {
  suggestion = closest_name(misspelt, known);
  return *this;
}

Diagnostic error_at(Code code, const Span &span, const std::string &message) {
  if (span.file == nullptr) return {.code = code, .message = message};
  return {
      .code = code, .message = message, .path = span.file->path, .ranges = {excerpt_of(span, "")}};
}

std::string closest_name(std::string_view misspelt, const std::vector<std::string> &known) {
  // Any letter is one slip from any other, so a short name must be closer.
  const size_t allowed = misspelt.size() < 2 ? 0 : std::max<size_t>(1, misspelt.size() / 3);
  size_t fewest = allowed + 1;
  std::string closest;
  for (const std::string &name : known) {
    const size_t slips = slips_between(misspelt, name);
    if (slips >= fewest || name == misspelt) continue;
    fewest = slips;
    closest = name;
  }
  return closest;
}

std::string_view name_of(Diagnostic::Severity severity) {
  switch (severity) {
    case Diagnostic::Severity::Error: return "error";
    case Diagnostic::Severity::Warning: return "warning";
    case Diagnostic::Severity::InternalError: break;
  }
  return "internal error";
}

}  // namespace sluice
