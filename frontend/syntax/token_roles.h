// What the formatter must know of each token beyond its text, and the spaces that follow from it.
#pragma once

#include "frontend/syntax/lexer.h"

namespace sluice {

struct TokenRole {
  enum class Kind : uint8_t {
    Other,
    /// A name, a literal or a closing bracket: an operator after it has two operands.
    OperandEnd,
    Prefix,
    /// The `(` or `[` of a call, a cast, a shape or a subscript.
    Suffix,
    TableStart,
    /// The `:` of a `?:`.
    Otherwise,
    /// The first half of `min=` or `max=`.
    Update,
    /// The `<` and `>` around type parameters.
    TypesStart,
    TypesEnd,
  };

  Kind kind = Kind::Other;
  /// The other bracket of a pair, or the other half of a `?:`.
  size_t partner = 0;
};

/// One for each token of a file that parses.
std::vector<TokenRole> roles_of(const std::vector<Token> &tokens);
/// Whether a space comes before the token at `at`, where it follows another on its line.
bool has_space_before(const std::vector<Token> &tokens, const std::vector<TokenRole> &roles,
                      size_t at);

bool is_one_of(const Token &token, std::initializer_list<std::string_view> texts);

}  // namespace sluice
