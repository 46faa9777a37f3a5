#include "frontend/syntax/token_roles.h"

#include <algorithm>

#include "ir/type.h"

namespace sluice {
namespace {

using Role = TokenRole::Kind;

class Classifier {
 public:
  explicit Classifier(const std::vector<Token> &tokens) : tokens_(tokens), roles_(tokens.size()) {}

  std::vector<TokenRole> run() && {
    // A file starts with a keyword, so every other token has one before it.
    for (size_t at = 1; at + 1 < tokens_.size(); at++) {
      pair_up(at);
      roles_[at].kind = role_at(at);
    }
    return std::move(roles_);
  }

 private:
  void pair_up(size_t at) {
    const Token &token = tokens_[at];
    if (is_one_of(token, {"(", "[", "{", "?"})) return open_.push_back(at);
    const bool ends_choice =
        token.text == ":" && !open_.empty() && tokens_[open_.back()].text == "?";
    if (!ends_choice && !is_one_of(token, {")", "]", "}"})) return;
    roles_[at].partner = open_.back();
    roles_[open_.back()].partner = at;
    open_.pop_back();
  }

  [[nodiscard]] Role role_at(size_t at) const {
    const Token &token = tokens_[at];
    const bool follows_operand =
        roles_[at - 1].kind == Role::OperandEnd || roles_[at - 1].kind == Role::TypesEnd;
    if (tokens_[at - 1].text == ".") return Role::OperandEnd;
    if (token.text == "<" && at > 1 && is_one_of(tokens_[at - 2], {"fn", "pipeline"}))
      return Role::TypesStart;
    if (token.text == ">" && ends_types(at)) return Role::TypesEnd;
    if (follows_operand && token.text == "step") return Role::Other;
    if (follows_operand && is_one_of(token, {"min", "max"}) && tokens_[at + 1].text == "=")
      return Role::Update;
    if (is_one_of(token, {"+", "-", "!", "~"})) return follows_operand ? Role::Other : Role::Prefix;
    if (token.text == "[") return follows_operand ? Role::Suffix : Role::TableStart;
    if (token.text == "(") return follows_operand && !lists_axes() ? Role::Suffix : Role::Other;
    if (token.text == ":") return roles_[at].partner != 0 ? Role::Otherwise : Role::Other;
    const bool is_word = token.kind != Token::Kind::Symbol && token.kind != Token::Kind::Keyword;
    return is_word || scalar_type_named(token.text) || is_one_of(token, {")", "]", "true", "false"})
               ? Role::OperandEnd
               : Role::Other;
  }

  [[nodiscard]] bool ends_types(size_t at) const {
    do at--;
    while (at > 0 && (tokens_[at].kind == Token::Kind::Name || tokens_[at].text == ","));
    return roles_[at].kind == Role::TypesStart;
  }

  /// Whether the latest `(` is that of `tile dst (y: 32)`: directly within a schedule's braces.
  [[nodiscard]] bool lists_axes() const {
    if (open_.size() != 2 || tokens_[open_[0]].text != "{") return false;
    size_t head = open_[0] - 1;
    while (tokens_[head].kind == Token::Kind::Name || is_one_of(tokens_[head], {",", "for"}))
      head--;
    return tokens_[head].text == "schedule";
  }

  const std::vector<Token> &tokens_;
  std::vector<TokenRole> roles_;
  std::vector<size_t> open_;
};

}  // namespace

bool is_one_of(const Token &token, std::initializer_list<std::string_view> texts) {
  return std::ranges::find(texts, token.text) != texts.end();
}

std::vector<TokenRole> roles_of(const std::vector<Token> &tokens) {
  return Classifier(tokens).run();
}

bool has_space_before(const std::vector<Token> &tokens, const std::vector<TokenRole> &roles,
                      size_t at) {
  const Token &before = tokens[at - 1];
  const Token &token = tokens[at];
  if (is_one_of(token, {",", ";", ")", "]", "."}) || roles[at].kind == Role::Suffix) return false;
  if (roles[at].kind == Role::TypesStart || roles[at].kind == Role::TypesEnd ||
      roles[at - 1].kind == Role::TypesStart)
    return false;
  if (token.text == ":") return roles[at].kind == Role::Otherwise;
  if (token.text == "..") return before.text == ",";
  if (token.text == "}") return before.text != "{";
  // `--x` would read as C's decrement.
  if (roles[at - 1].kind == Role::Prefix)
    return is_one_of(token, {"+", "-"}) && token.text == before.text;
  return roles[at - 1].kind != Role::Update && !is_one_of(before, {"(", "[", ".", ".."});
}

}  // namespace sluice
