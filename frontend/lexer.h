// Source text as tokens.
#pragma once

#include <string>
#include <vector>

#include "ir/source.h"

namespace sluice {

struct Token {
  enum class Kind : uint8_t { Name, Keyword, Integer, Real, String, Symbol, End };

  Kind kind = Kind::End;
  std::string text;
  Span span;
  /// The `///` lines before it, and the one after it on its own line.
  Comment comment;
};

/// The last token is End.
std::vector<Token> tokenize(const SourceFile &file);

}  // namespace sluice
