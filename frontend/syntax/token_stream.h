// The parser's place among the tokens, and how it finds its feet after an error.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "frontend/syntax/lexer.h"
#include "ir/diagnostics/faults.h"

namespace sluice {

class TokenStream {
 public:
  TokenStream(const SourceFile &file, Faults &faults) : tokens_(tokenize(file)), faults_(faults) {}

  [[nodiscard]] const Token &peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  [[nodiscard]] bool sees(std::string_view text, size_t ahead = 0) const {
    return peek(ahead).text == text;
  }
  [[nodiscard]] Span since(const Span &first) const { return first.to(tokens_[at_ - 1].span); }

  [[nodiscard]] bool starts_line() const { return starts_line(at_); }
  const Token &take();
  /// The `///` lines on the tokens taken since the last call.
  Comment take_comment() { return std::exchange(comment_, {}); }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// The error for the next token. If that is a name, it may be one of `words` misspelt.
  [[nodiscard]] InputError expected(std::string_view what,
                                    const std::vector<std::string> &words = {},
                                    Code code = Code::Syntax) const;

  /// Parses the whole file by calling `item`. After an error, it goes on at the next definition.
  void each_definition(llvm::function_ref<void()> item);
  /// Parses up to and including a `}`. After an error, it goes on at the next statement.
  void each_statement(llvm::function_ref<void()> statement);

 private:
  struct Extent {
    size_t end = 0;
    bool is_balanced = false;
  };

  [[nodiscard]] bool starts_line(size_t at) const;
  [[nodiscard]] bool may_start_definition(size_t at) const;
  const Extent &definition_extent();
  void skip_statement(size_t start);

  std::vector<Token> tokens_;
  Faults &faults_;
  size_t at_ = 0;
  Comment comment_;
  /// Of the definition that is being parsed. Only an error needs its extent.
  size_t definition_start_ = 0;
  std::optional<Extent> definition_extent_;
};

/// The keywords that start a definition.
const std::vector<std::string> &definition_words();

}  // namespace sluice
