#include "emit/trace.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>

namespace sluice {
namespace {

// A mark is a line that starts with one of these. A user's text never starts a line.
constexpr char opening = '\x01';
constexpr char closing = '\x02';

/// A line's place is counted in visible bytes, since those are what layout keeps.
size_t ink_in(llvm::StringRef line) {
  return line.size() - static_cast<size_t>(std::ranges::count_if(line, llvm::isSpace));
}

Origin within(Origin inner, const Origin &outer) {
  if (inner.spans.empty()) inner = {outer.spans, true, inner.kernel};
  if (inner.kernel.empty()) inner.kernel = outer.kernel;
  return inner;
}

auto lines_of(llvm::StringRef text) {
  text.consume_back("\n");
  return llvm::split(text, "\n");
}

}  // namespace

Span whole_statement(const Span &start) {
  if (start.file == nullptr) return start;
  const size_t end = start.file->text.find_first_of(";{", start.begin);
  return {start.file, start.begin, end == std::string::npos ? start.end : end};
}

std::string Trace::mark(Origin origin, const std::string &text) {
  if (text.empty()) return text;
  std::erase_if(origin.spans, [](const Span &span) { return span.file == nullptr; });
  marks_.push_back(std::move(origin));
  return fmt::format("{}{}\n{}{}\n", opening, marks_.size() - 1, text, closing);
}

std::string Trace::lay_out(const std::string &marked,
                           const std::function<std::string(const std::string &)> &format) {
  std::string plain;
  std::vector<Origin> open(1);
  std::map<size_t, Origin> ending_at;
  size_t ink = 0;
  for (const llvm::StringRef line : lines_of(marked)) {
    if (line.starts_with(opening)) {
      open.push_back(within(marks_.at(std::stoul(line.drop_front().str())), open.back()));
    } else if (line.starts_with(closing)) {
      open.pop_back();
    } else {
      plain += line.str() + "\n";
      if (ink_in(line) > 0) ending_at[ink += ink_in(line)] = open.back();
    }
  }
  std::string text = format(plain);
  std::vector<Origin> origins;
  ink = 0;
  for (const llvm::StringRef line : lines_of(text)) {
    const auto found = ending_at.upper_bound(ink);
    origins.push_back(ink_in(line) == 0 || found == ending_at.end() ? Origin{} : found->second);
    ink += ink_in(line);
  }
  texts_[text] = std::move(origins);
  return text;
}

const std::vector<Origin> *Trace::origins_in(const std::string &text) const {
  const auto found = texts_.find(text);
  return found == texts_.end() ? nullptr : &found->second;
}

}  // namespace sluice
