// Source text as tokens.
#pragma once

#include <string>
#include <vector>

#include "ir/diagnostics/source.h"

namespace sluice {

struct Token {
  enum class Kind : uint8_t { Name, Keyword, Integer, Real, String, Symbol, Invalid, End };

  Kind kind = Kind::End;
  std::string text;
  Span span;
  /// The `///` lines before it, and the one after it on its own line.
  Comment comment;
  /// Every comment since the token before it, as written.
  std::vector<Span> comments_before;
  /// Why it is Invalid.
  Code fault{};
  std::string complaint;
};

/// The last token is End. Throws InputError only if the file is not UTF-8.
std::vector<Token> tokenize(const SourceFile &file);

/// The reserved words, apart from the types.
const std::vector<std::string> &keywords();
std::vector<std::string> scalar_type_names();

}  // namespace sluice
