#include "frontend/syntax/token_stream.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace sluice {
namespace {

int depth_change(const Token &token) {
  if (token.text == "{") return 1;
  return token.text == "}" ? -1 : 0;
}

}  // namespace

const std::vector<std::string> &definition_words() {
  static const std::vector<std::string> words{"pipeline", "fn",       "const", "type",
                                              "record",   "schedule", "use",   "import"};
  return words;
}

const Token &TokenStream::take() {
  comment_.insert(comment_.end(), peek().comment.begin(), peek().comment.end());
  return tokens_[at_++];
}

bool TokenStream::accept(std::string_view text) {
  if (!sees(text)) return false;
  take();
  return true;
}

void TokenStream::expect(std::string_view text) {
  if (accept(text)) return;
  // A forgotten semicolon belongs on the line before the token that reveals it.
  if (text == ";" && starts_line(at_) && peek().kind != Token::Kind::Invalid) {
    const Span &last = tokens_[at_ - 1].span;
    throw InputError(Code::Syntax, {last.file, last.end, last.end},
                     "expected ';' at the end of this line");
  }
  throw expected(fmt::format("'{}'", text), {std::string(text)});
}

InputError TokenStream::expected(std::string_view what, const std::vector<std::string> &words,
                                 Code code) const {
  const Token &token = peek();
  if (token.kind == Token::Kind::Invalid) return {token.fault, token.span, token.complaint};
  const bool is_name = token.kind == Token::Kind::Name;
  const std::string found =
      token.kind == Token::Kind::End ? "the end of the file" : "'" + token.text + "'";
  Diagnostic error = error_at(is_name ? code : Code::Syntax, token.span,
                              fmt::format("expected {}, found {}", what, found));
  if (is_name) error.suggest(token.text, words);
  if (is_name && error.suggestion.size() == 1) error.suggestion.clear();
  return InputError(error);
}

bool TokenStream::starts_line(size_t at) const {
  if (at == 0) return true;
  const Span &span = tokens_[at].span;
  const Span gap{span.file, tokens_[at - 1].span.end, span.begin};
  return gap.text().find_first_of("\r\n") != std::string::npos;
}

bool TokenStream::may_start_definition(size_t at) const {
  const std::string &before = tokens_[at - 1].text;
  return llvm::is_contained(definition_words(), tokens_[at].text) && before != "," &&
         before != "(" && (starts_line(at) || before == ";" || before == "}");
}

/// It ends before the next definition that is outside its braces. If a `}` is missing, only the
/// margin tells which that is.
const TokenStream::Extent &TokenStream::definition_extent() {
  if (definition_extent_) return *definition_extent_;
  const size_t last = tokens_.size() - 1;
  size_t first_at_margin = last;
  int depth = depth_change(tokens_[definition_start_]);
  size_t at = definition_start_ + 1;
  for (; at < last; depth += depth_change(tokens_[at++])) {
    if (!may_start_definition(at)) continue;
    if (depth <= 0) break;
    const Span &span = tokens_[at].span;
    const char before = span.file->text[span.begin - 1];
    if (before == '\n' || before == '\r') first_at_margin = std::min(first_at_margin, at);
  }
  return definition_extent_.emplace(Extent{depth > 0 ? first_at_margin : at, depth == 0});
}

void TokenStream::each_definition(llvm::function_ref<void()> item) {
  while (peek().kind != Token::Kind::End && !faults_.is_full()) {
    definition_start_ = at_;
    definition_extent_.reset();
    if (!faults_.attempt(item)) at_ = definition_extent().end;
  }
}

void TokenStream::each_statement(llvm::function_ref<void()> statement) {
  while (!accept("}")) {
    const size_t start = at_;
    if (faults_.attempt(statement)) continue;
    // Where braces do not pair up, any guess at the blocks would make up more errors.
    if (faults_.is_full() || !definition_extent().is_balanced) throw AlreadyReported();
    skip_statement(start);
    if (at_ >= definition_extent().end) throw AlreadyReported();
  }
}

/// Only the end of a line is trusted, since a `;` within one may be the slip itself.
void TokenStream::skip_statement(size_t start) {
  const bool lacks_only_its_end =
      at_ > start && starts_line(at_) &&
      llvm::is_contained({"let", "var", "cached", "require", "if"}, peek().text);
  if (lacks_only_its_end) return;
  const std::string_view sequel = tokens_[start].text == "do" ? "while" : "else";
  for (int depth = 0; peek().kind != Token::Kind::End && (depth > 0 || !sees("}"));) {
    const Token &skipped = tokens_[at_++];
    depth += depth_change(skipped);
    if (depth == 0 && starts_line(at_) &&
        (skipped.text == ";" || (skipped.text == "}" && !sees(sequel))))
      return;
  }
}

}  // namespace sluice
