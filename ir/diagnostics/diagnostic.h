// An error or a warning as data, and as text.
#pragma once

#include <optional>

#include "ir/diagnostics/diagnostic_codes.h"

namespace sluice {

/// A labelled range of a file. It holds its own copy of the line, since an error outlives the
/// source. Lines and columns count from 1, in characters, and the end is one past the last.
struct Excerpt {
  std::string path;
  size_t line = 0;
  size_t column = 0;
  size_t end_line = 0;
  size_t end_column = 0;
  /// The line that it starts on.
  std::string text;
  std::string label;

  bool operator==(const Excerpt &) const = default;
};

struct Diagnostic {
  enum class Severity : uint8_t { Error, Warning, InternalError };

  Severity severity = Severity::Error;
  /// An internal error has none.
  std::optional<Code> code;
  std::string message;
  /// Empty if no file is at fault.
  std::string path;
  /// The first is the place of the fault. There are none if it is not within a file.
  std::vector<Excerpt> ranges;
  /// What may have been meant instead of a misspelt name.
  std::string suggestion;

  /// Adds a range that explains the fault, unless the compiler made `span` up.
  Diagnostic &label(const Span &span, const std::string &text);
  /// Suggests the closest of `known`, if any is close.
  Diagnostic &suggest(std::string_view misspelt, const std::vector<std::string> &known);

  bool operator==(const Diagnostic &) const = default;
};

Diagnostic error_at(Code code, const Span &span, const std::string &message);
/// Empty if none of `known` is a likely correction.
std::string closest_name(std::string_view misspelt, const std::vector<std::string> &known);

std::string_view name_of(Diagnostic::Severity severity);
/// `file:line:column: severity: message [code]`, then each range under its line. It has no final
/// line break, and nothing of the user's in it can steer a terminal.
std::string to_text(const Diagnostic &diagnostic, bool has_color = false);

}  // namespace sluice
