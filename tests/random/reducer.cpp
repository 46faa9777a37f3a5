#include "tests/random/reducer.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

#include "frontend/syntax/lexer.h"

namespace sluice::testing {
namespace {

/// Tokens from `first` up to `end` give way to `text`.
struct Edit {
  size_t first = 0;
  size_t end = 0;
  std::string text;
};

class Editor {
 public:
  explicit Editor(const std::string &source) : file_{"", source}, tokens_(tokenize(file_)) {}

  /// Those that take most out come first.
  [[nodiscard]] std::vector<std::string> candidates() const {
    std::vector<Edit> edits;
    for (size_t at = 0; at + 1 < tokens_.size(); at++) {
      add_statement(at, edits);
      add_expression(at, edits);
    }
    std::vector<std::string> texts;
    texts.reserve(edits.size());
    for (const auto &[first, end, text] : edits)
      texts.push_back(file_.text.substr(0, tokens_[first].span.begin) + text +
                      file_.text.substr(tokens_[end - 1].span.end));
    std::ranges::sort(texts, {}, [](const std::string &text) {
      return std::pair(text.size(), std::string_view(text));
    });
    return texts;
  }

 private:
  [[nodiscard]] bool is(size_t at, std::initializer_list<std::string_view> texts) const {
    return at < tokens_.size() && llvm::is_contained(texts, tokens_[at].text);
  }

  /// Past one token or, if it is a bracket that opens, past the one that closes it.
  [[nodiscard]] size_t after(size_t at) const {
    if (!is(at++, {"(", "[", "{"})) return at;
    while (at + 1 < tokens_.size() && !is(at, {")", "]", "}"})) at = after(at);
    return at + 1;
  }

  [[nodiscard]] std::string text_of(size_t first, size_t end) const {
    return first < end ? tokens_[first].span.to(tokens_[end - 1].span).text() : "";
  }

  /// The generators end a `while` or a `do` by counting in its first statement.
  [[nodiscard]] bool counts_rounds(size_t at) const {
    return is(at - 1, {"{"}) && is(at + 1, {"+="}) && is(at + 2, {"1"});
  }

  void add_statement(size_t at, std::vector<Edit> &edits) const {
    if ((at > 0 && !is(at - 1, {";", "{", "}"})) || is(at, {"}"}) || counts_rounds(at)) return;
    size_t last = at;
    while (last + 2 < tokens_.size() && !is(last, {";", "{"})) last = after(last);
    edits.push_back({at, after(last)});
    if (is(last, {"{"})) edits.push_back({at, after(last), text_of(last + 1, after(last) - 1)});
  }

  void add_expression(size_t at, std::vector<Edit> &edits) const {
    if (!is(at, {"(", "["}) || at == 0) return;
    const bool has_name = tokens_[at - 1].kind != Token::Kind::Symbol;
    const size_t first = has_name ? at - 1 : at;
    const size_t end = after(at);
    edits.push_back({first, end, "1"});
    for (size_t begin = at + 1, next = begin; next < end; next = after(next)) {
      if (next + 1 != end && !is(next, {",", "?", ":", "+", "-", "*"})) continue;
      if (begin < next) {
        edits.push_back({first, end, "(" + text_of(begin, next) + ")"});
        edits.push_back({begin, next + 1 == end ? next : next + 1});
      }
      begin = next + 1;
    }
  }

  SourceFile file_;
  std::vector<Token> tokens_;
};

}  // namespace

std::string reduce_program(std::string source,
                           const std::function<bool(const std::string &)> &still_fails) {
  std::set<std::string> tried;
  const auto is_better = [&](const std::string &each) {
    return each.size() < source.size() && tried.insert(each).second && still_fails(each);
  };
  for (;;) {
    const std::vector<std::string> candidates = Editor(source).candidates();
    const auto better = std::ranges::find_if(candidates, is_better);
    if (better == candidates.end()) return source;
    source = *better;
  }
}

}  // namespace sluice::testing
