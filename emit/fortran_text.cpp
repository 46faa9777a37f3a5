#include "emit/fortran_text.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <regex>

namespace sluice {
namespace {

constexpr size_t longest_name = 63;
constexpr size_t line_width = 100;

}  // namespace

std::string FortranNames::claim(const std::string &wanted) {
  const bool is_reserved =
      !llvm::isAlpha(wanted[0]) || llvm::StringRef(wanted).starts_with_insensitive("sl_");
  const std::string base =
      is_reserved ? "user_" + llvm::StringRef(wanted).ltrim('_').str() : wanted;
  for (int attempt = 1;; attempt++) {
    const std::string suffix = attempt == 1 ? "" : "_" + std::to_string(attempt);
    std::string name = base.substr(0, longest_name - suffix.size()) + suffix;
    if (taken_.insert(llvm::StringRef(name).lower()).second) return name;
  }
}

std::string fortran_statement(size_t depth, std::string_view text) {
  std::string lines;
  std::string start(2 * depth, ' ');
  while (start.size() + text.size() > line_width) {
    const size_t room = line_width - start.size() - 2;
    const size_t space = text.rfind(' ', room);
    // With an & on both sides, a line may end inside a name or a string.
    const bool splits_word = space == std::string_view::npos;
    lines.append(start).append(text.substr(0, splits_word ? room : space + 1)).append("&\n");
    text.remove_prefix(splits_word ? room : space + 1);
    start = std::string(2 * depth + 4, ' ') + (splits_word ? "&" : "");
  }
  return lines.append(start).append(text).append("\n");
}

std::string fortran_comment(size_t depth, const Comment &lines) {
  // Many builds put Fortran through the C preprocessor, to which these would mean something.
  static const std::regex comment_opener(R"(/\*)");
  std::string text;
  for (std::string line : lines) {
    std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
    const std::string kept = llvm::StringRef("! " + line).rtrim().str();
    text.append(2 * depth, ' ').append(std::regex_replace(kept, comment_opener, "/ *"));
    text += kept.ends_with('\\') ? " !\n" : "\n";
  }
  return text;
}

}  // namespace sluice
