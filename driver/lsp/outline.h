// What a file declares, and where each name can be seen. It is read from the tokens alone, so that
// a half-typed file has one too.
#pragma once

#include "frontend/syntax/ast.h"
#include "frontend/syntax/lexer.h"

namespace sluice::lsp {

struct Declared {
  enum class Kind : uint8_t { Constant, Type, Callable, Member, Parameter, Array, Size, Index };

  Kind kind = Kind::Array;
  /// A record's member goes by its path from the type, such as `field.data`.
  std::string name;
  Span span;
  /// The source that declares it, without a body.
  Span head;
  Comment comment;
  /// It has no file if the name is seen everywhere.
  Span scope;
  /// A size or an index that is declared by its use, unless the name has another meaning.
  bool is_implicit = false;
  /// A parameter's type.
  std::string type;
};

/// Something at the top of a file, up to the next.
struct Definition {
  std::string word;
  std::string name;
  Span span;
};

struct Outline {
  std::vector<Token> tokens;
  std::vector<Definition> definitions;
  std::vector<Declared> declared;
  std::vector<ast::Name> uses;
  std::vector<ast::Name> imports;
};

/// Throws InputError only if the file is too large, or is not UTF-8.
Outline outline_of(const SourceFile &file);

inline bool covers(const Span &span, size_t offset) {
  return span.begin <= offset && offset <= span.end;
}

}  // namespace sluice::lsp
