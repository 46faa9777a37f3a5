#include "emit/literals.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace sluice {
namespace {

constexpr size_t line_width = 100;

bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' && c != '\t'; }

std::string comment_line(std::string text) {
  std::ranges::replace_if(text, is_control, ' ');
  text = llvm::StringRef(text).rtrim().str();
  // A final backslash, or its trigraph, would carry the comment on to the next line.
  if (text.ends_with("\\") || text.ends_with("?\?/")) text += " //";
  return text.empty() ? "//\n" : "// " + text + "\n";
}

}  // namespace

std::string literal(const Dialect &dialect, Type type, Scalar value, bool is_mask) {
  if (is_float(type)) {
    if (std::isfinite(value.real)) return to_string(type, value) + (type == Type::F64 ? "" : "f");
    const std::string special(std::isnan(value.real) ? dialect.nan : "INFINITY");
    return (value.real < 0 ? "-" : "") + (type == Type::F64 ? "(double)" + special : special);
  }
  const Int128 number = integer_value(type, value);
  const bool is_hexadecimal = is_mask && number > UINT16_MAX;
  const bool is_limit =
      number != 0 && (number == lowest_integer(type) || number == highest_integer(type));
  if (is_limit && bytes_of(type) >= 4 && !is_hexadecimal)
    return fmt::format("{}_{}",
                       dialect.limits[static_cast<size_t>(type) - static_cast<size_t>(Type::U32)],
                       number < 0 ? "MIN" : "MAX");
  std::string digits = is_hexadecimal ? fmt::format("0x{:X}", static_cast<uint64_t>(number))
                                      : to_string(type, value);
  switch (type) {
    case Type::U32: return digits + "u";
    case Type::I64: return fmt::format(fmt::runtime(dialect.i64_literal), digits);
    case Type::U64: return fmt::format(fmt::runtime(dialect.u64_literal), digits);
    default: return digits;
  }
}

std::string string_literal(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '\\' || c == '"' || (c == '?' && result.back() == '?')) result += '\\';
    result += c == '\n' ? "\\n" : std::string(1, c);
  }
  return result + "\"";
}

std::string comment(const Comment &source, std::string_view sentence, size_t depth) {
  std::string text;
  for (const std::string &line : source) text += comment_line(line);
  std::string line;
  for (const llvm::StringRef word : llvm::split(sentence, ' ')) {
    if (!line.empty() && 2 * depth + 3 + line.size() + word.size() > line_width)
      text += comment_line(std::exchange(line, ""));
    line += word.str() + " ";
  }
  return sentence.empty() ? text : text + comment_line(line);
}

}  // namespace sluice
