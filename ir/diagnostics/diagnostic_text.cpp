// Lays a diagnostic out for a person.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/Unicode.h>

#include "ir/diagnostics/diagnostic.h"

namespace sluice {
namespace {

constexpr std::string_view bold = "\x1b[1m";
constexpr std::string_view red = "\x1b[1;31m";
constexpr std::string_view magenta = "\x1b[1;35m";
constexpr std::string_view cyan = "\x1b[1;36m";
constexpr std::string_view reset = "\x1b[0m";

struct Character {
  std::string bytes;
  size_t width = 1;
};

/// A character that a terminal would obey instead of drawing becomes a `?`.
std::vector<Character> characters_of(llvm::StringRef raw) {
  const std::string text = llvm::json::isUTF8(raw) ? raw.str() : llvm::json::fixUTF8(raw);
  std::vector<Character> characters;
  for (size_t at = 0, length = 0; at < text.size(); at += length) {
    length = llvm::getNumBytesForUTF8(static_cast<llvm::UTF8>(text[at]));
    const std::string bytes = text.substr(at, length);
    const int width = bytes == "\t" ? 1 : llvm::sys::unicode::columnWidthUTF8(bytes);
    characters.push_back(width < 0 ? Character{"?"} : Character{bytes, static_cast<size_t>(width)});
  }
  return characters;
}

std::string printable(llvm::StringRef raw) {
  std::string text;
  for (const Character &character : characters_of(raw)) text += character.bytes;
  return text;
}

std::string place_of(const Excerpt &range) {
  return fmt::format("{}:{}:{}", range.path, range.line, range.column);
}

class Layout {
 public:
  Layout(const Diagnostic &diagnostic, bool has_color)
      : diagnostic_(diagnostic),
        has_color_(has_color),
        color_(diagnostic.severity == Diagnostic::Severity::Warning ? magenta : red),
        question_(diagnostic.suggestion.empty()
                      ? ""
                      : fmt::format("did you mean '{}'?", diagnostic.suggestion)) {}

  [[nodiscard]] std::string run() const {
    if (diagnostic_.ranges.empty()) return without_source();
    const Excerpt &fault = diagnostic_.ranges.front();
    std::string text = first_line(place_of(fault), diagnostic_.message) + "\n" +
                       printable(fault.text) + marker(fault, '^', '~', color_, question_);
    std::string notes;
    for (const Excerpt &range : llvm::drop_begin(diagnostic_.ranges)) {
      if (range.path == fault.path && range.line == fault.line) {
        text += marker(range, '-', '-', cyan, range.label);
      } else {
        notes += "\n" + heading(place_of(range), "note", cyan) + printable(range.label) + "\n" +
                 printable(range.text) + marker(range, '^', '~', cyan, "");
      }
    }
    return text + notes;
  }

 private:
  [[nodiscard]] std::string paint(std::string_view color, const std::string &text) const {
    return has_color_ ? fmt::format("{}{}{}", color, text, reset) : text;
  }

  [[nodiscard]] std::string heading(const std::string &place, std::string_view severity,
                                    std::string_view color) const {
    return paint(bold, printable(place) + ":") + " " + paint(color, fmt::format("{}:", severity)) +
           " ";
  }

  [[nodiscard]] std::string first_line(const std::string &place, llvm::StringRef message) const {
    return heading(place, name_of(diagnostic_.severity), color_) + paint(bold, printable(message)) +
           (diagnostic_.code ? fmt::format(" [{}]", name_of(*diagnostic_.code)) : "");
  }

  /// Such a message may go on with another program's output.
  [[nodiscard]] std::string without_source() const {
    const auto [first, rest] = llvm::StringRef(diagnostic_.message).rtrim().split('\n');
    std::string text = first_line(diagnostic_.path.empty() ? "sluice" : diagnostic_.path,
                                  first.str() + (question_.empty() ? "" : "; " + question_));
    if (rest.empty()) return text;
    for (const llvm::StringRef line : llvm::split(rest, '\n')) text += "\n" + printable(line);
    return text;
  }

  /// A new line that underlines `range`.
  [[nodiscard]] std::string marker(const Excerpt &range, char first, char rest,
                                   std::string_view color, const std::string &label) const {
    std::string margin;
    size_t width = 0;
    size_t column = 1;
    for (const Character &character : characters_of(range.text)) {
      if (column < range.column) {
        // Tabs are kept so that it lines up however wide the terminal draws them.
        margin.append(character.width, character.bytes == "\t" ? '\t' : ' ');
      } else if (range.end_line > range.line || column < range.end_column) {
        width += character.width;
      }
      column++;
    }
    const std::string line = first + std::string(std::max<size_t>(width, 1) - 1, rest);
    return "\n" + margin + paint(color, label.empty() ? line : line + " " + printable(label));
  }

  const Diagnostic &diagnostic_;
  bool has_color_;
  std::string_view color_;
  std::string question_;
};

}  // namespace

std::string to_text(const Diagnostic &diagnostic, bool has_color) {
  return Layout(diagnostic, has_color).run();
}

}  // namespace sluice
