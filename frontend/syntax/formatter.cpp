// It works on tokens, not on the syntax tree, so no comment or parenthesis can be lost.
#include "frontend/syntax/formatter.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Unicode.h>

#include <algorithm>
#include <utility>

#include "frontend/syntax/parser.h"
#include "frontend/syntax/token_roles.h"

namespace sluice {
namespace {

using Role = TokenRole::Kind;

constexpr size_t block_indent = 2;
constexpr size_t continuation_indent = 4;
constexpr size_t comment_gap = 2;

std::string with_line_ends(llvm::StringRef text, std::string_view line_end) {
  std::string result;
  while (!text.empty()) {
    if (text.consume_front("\r\n") || text.consume_front("\r") || text.consume_front("\n")) {
      result += line_end;
    } else {
      result += text.front();
      text = text.drop_front();
    }
  }
  return result;
}

/// Of its last line.
size_t width_of(llvm::StringRef text) {
  const llvm::StringRef line = text.substr(text.rfind('\n') + 1);
  const int width = llvm::sys::unicode::columnWidthUTF8(line);
  return width < 0 ? line.size() : static_cast<size_t>(width);
}

struct Line {
  std::string code;
  /// A `//` comment after the code.
  std::string remark;
};

/// The remarks of neighbouring lines start in one column.
std::string join_lines(const std::vector<Line> &lines) {
  std::string text;
  for (size_t first = 0, last = 0; first < lines.size(); first = last) {
    size_t column = 0;
    do column = std::max(column, width_of(lines[last++].code) + comment_gap);
    while (last < lines.size() && !lines[first].remark.empty() && !lines[last].remark.empty());
    for (size_t i = first; i < last; i++) {
      const auto &[code, remark] = lines[i];
      text += code;
      if (!remark.empty()) text += std::string(column - width_of(code), ' ') + remark;
      text += '\n';
    }
  }
  return text;
}

class Formatter {
 public:
  Formatter(const SourceFile &file, const std::vector<Token> &tokens)
      : text_(file.text), tokens_(tokens), roles_(roles_of(tokens)), columns_(tokens.size()) {}

  std::string run() {
    for (at_ = 0; at_ < tokens_.size(); at_++) {
      for (const Span &comment : token().comments_before) write_comment(comment);
      if (token().kind == Token::Kind::End) break;
      write_token();
      track_nesting();
    }
    return join_lines(lines_);
  }

 private:
  /// The file, a block or a pair of brackets.
  struct Nest {
    bool is_block = true;
    /// Whether the author spread it over several lines.
    bool is_tall = true;
    bool is_table = false;
    /// Of a block's statements, or of the line that opens a bracket.
    size_t indent = 0;
    /// Where a line that continues within it starts.
    size_t margin = continuation_indent;
    /// Whether the next token sets the margin, if it stays on this line.
    bool awaits_margin = false;
  };

  [[nodiscard]] const Token &token() const { return tokens_[at_]; }
  [[nodiscard]] bool follows(std::initializer_list<std::string_view> texts) const {
    return at_ > 0 && is_one_of(tokens_[at_ - 1], texts);
  }

  [[nodiscard]] size_t breaks_between(size_t begin, size_t end) const {
    return llvm::StringRef(with_line_ends(text_.slice(begin, end), "\n")).count('\n');
  }
  [[nodiscard]] bool spans_lines(size_t bracket) const {
    const auto [open, close] = std::minmax(bracket, roles_[bracket].partner);
    return breaks_between(tokens_[open].span.end, tokens_[close].span.begin) > 0;
  }

  /// Whether this is the `else` of an `if`, or the `while` of a `do`.
  [[nodiscard]] bool continues_block() const {
    return follows({"}"}) &&
           (token().text == "else" || tokens_[roles_[at_ - 1].partner - 1].text == "do");
  }
  [[nodiscard]] bool starts_statement() const {
    return at_ == 0 || (follows({"{", "}", ";"}) && !continues_block());
  }

  /// A `:` stands under its `?`, unless it leads to the next test of a chain.
  [[nodiscard]] bool ends_choice() const {
    if (roles_[at_].kind != Role::Otherwise) return false;
    for (size_t next = at_ + 1; !is_one_of(tokens_[next], {",", ";", ":", ")", "]", "{"}); next++) {
      if (tokens_[next].text == "?") return false;
      if (is_one_of(tokens_[next], {"(", "["})) next = roles_[next].partner;
    }
    return true;
  }

  /// Where a line starts if the token is its first, or a comment before the token is.
  [[nodiscard]] size_t line_indent(bool is_comment) const {
    const Nest &nest = nests_.back();
    if (!is_comment && token().text == "}") return nests_[nests_.size() - 2].indent;
    if (!is_comment && is_one_of(token(), {")", "]"})) return nest.indent;
    if (starts_statement() || continues_block() || token().text == "{") return nest.indent;
    if (nest.is_block && is_one_of(token(), {"for", "if"}))
      return nest.indent + continuation_indent;
    return ends_choice() ? columns_[roles_[at_].partner] : nest.margin;
  }

  /// At most one blank line stays, and none at the edges of a block.
  void start_line(size_t breaks, size_t indent) {
    if (breaks > 1 && !lines_.empty() && !is_at_opening_) lines_.emplace_back();
    lines_.push_back({std::string(indent, ' ')});
    indent_ = indent;
  }

  void write_comment(const Span &comment) {
    const std::string text = with_line_ends(llvm::StringRef(comment.text()).rtrim(), "\n");
    const size_t breaks = breaks_between(written_, comment.begin);
    if (breaks > 0 || lines_.empty()) {
      start_line(breaks, line_indent(true));
      lines_.back().code += text;
      is_at_opening_ = false;
    } else if (text.starts_with("//")) {
      lines_.back().remark = text;
    } else {
      std::string &code = lines_.back().code;
      code += (code.ends_with('(') || code.ends_with('[') ? "" : " ") + text;
    }
    written_ = comment.end;
  }

  /// The author's, except that a tall block has its braces in place and a statement a line.
  [[nodiscard]] size_t breaks_before_token() const {
    const size_t breaks = breaks_between(written_, token().span.begin);
    const bool has_comment = !token().comments_before.empty();
    if (!has_comment &&
        (is_one_of(token(), {"{", ";"}) || (continues_block() && spans_lines(at_ - 1))))
      return 0;
    if (token().text == "}") return nests_.back().is_tall ? 1 : 0;
    // A `/* */` comment may have started the statement's line.
    const bool has_line =
        at_ == 0 ? has_comment : breaks_between(tokens_[at_ - 1].span.end, token().span.begin) > 0;
    const bool needs_line = starts_statement() && nests_.back().is_tall && !has_line;
    return std::max<size_t>(breaks, needs_line ? 1 : 0);
  }

  [[nodiscard]] size_t spaces_before_token() const {
    if (!token().comments_before.empty()) return is_one_of(token(), {",", ";", ")", "]"}) ? 0 : 1;
    const size_t usual = has_space_before(tokens_, roles_, at_) ? 1 : 0;
    // The columns of a matrix may have been lined up.
    const bool is_element = nests_.back().is_table && follows({",", "["}) && token().text != "]";
    return is_element && nests_.back().is_tall ? std::max(usual, token().span.begin - written_)
                                               : usual;
  }

  void write_token() {
    Nest &nest = nests_.back();
    if (starts_statement()) nest.margin = nest.indent + continuation_indent;
    const size_t breaks = breaks_before_token();
    if (breaks > 0) {
      start_line(breaks, line_indent(false));
    } else {
      lines_.back().code.append(spaces_before_token(), ' ');
    }
    columns_[at_] = width_of(lines_.back().code);
    if (std::exchange(nest.awaits_margin, false) && breaks == 0) nest.margin = columns_[at_];
    lines_.back().code += token().text;
    written_ = token().span.end;
    is_at_opening_ = token().text == "{";
  }

  void track_nesting() {
    Nest &nest = nests_.back();
    if (token().text == "{") {
      nests_.push_back({.is_tall = spans_lines(at_), .indent = nest.indent + block_indent});
    } else if (is_one_of(token(), {"(", "["})) {
      const bool is_table = roles_[at_].kind == Role::TableStart;
      nests_.push_back({.is_block = false,
                        .is_tall = is_table && (nest.is_table ? nest.is_tall : spans_lines(at_)),
                        .is_table = is_table,
                        .indent = indent_,
                        .margin = indent_ + (is_table ? block_indent : continuation_indent),
                        .awaits_margin = true});
    } else if (is_one_of(token(), {")", "]", "}"})) {
      nests_.pop_back();
    } else if (nest.is_block && roles_[at_].kind != Role::OperandEnd) {
      nest.awaits_margin =
          is_one_of(token(), {"=", "+=", "-=", "*=", "return", "require", "for", "if", "while"});
    }
  }

  llvm::StringRef text_;
  const std::vector<Token> &tokens_;
  std::vector<TokenRole> roles_;
  std::vector<size_t> columns_;
  std::vector<Nest> nests_{Nest{}};
  std::vector<Line> lines_;
  size_t at_ = 0;
  /// The end, in the source, of the last token or comment that was written.
  size_t written_ = 0;
  /// Of the current line.
  size_t indent_ = 0;
  bool is_at_opening_ = false;
};

std::string_view line_end_of(llvm::StringRef text) {
  const llvm::StringRef rest = text.substr(text.find_first_of("\r\n"));
  if (rest.starts_with("\r\n")) return "\r\n";
  return rest.starts_with("\r") ? "\r" : "\n";
}

}  // namespace

std::string format_source(const SourceFile &file) {
  parse(file);
  const std::vector<Token> tokens = tokenize(file);
  const SourceFile result{file.path,
                          with_line_ends(Formatter(file, tokens).run(), line_end_of(file.text))};
  // The result replaces the user's only copy, so it is checked.
  if (!std::ranges::equal(tokens, tokenize(result), [](const Token &a, const Token &b) {
        return a.text == b.text && a.comment == b.comment &&
               a.comments_before.size() == b.comments_before.size();
      }))
    throw InternalError("formatting would change the meaning of " + file.path);
  return result.text;
}

}  // namespace sluice
