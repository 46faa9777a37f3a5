// A .pipe file as written, before names and types are checked.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/op.h"
#include "ir/source.h"
#include "ir/type.h"

namespace sluice::ast {

struct Name {
  std::string text;
  Span span;
};

struct Expr {
  enum class Kind : uint8_t { Integer, Real, Bool, Name, Subscript, Call, Operator, Reduce, Table };

  Kind kind = Kind::Name;
  Span span;
  /// A literal's text, or the name that is read or called.
  Name name;
  Op op = Op::Constant;
  Reduction reduction = Reduction::Sum;
  /// For a Reduce: the start, end and step of each of `variables`, then the body.
  std::vector<Expr> args;
  std::vector<Name> variables;
};

struct Border {
  Op mode = Op::ClampIndex;
  std::optional<Expr> outside;
  Span span;
};

/// What a constant, a parameter and a `let` have in common. Each allows only some of the parts.
struct Definition {
  Name name;
  std::optional<Type> type;
  std::vector<Name> indices;
  std::vector<Expr> shape;
  std::vector<Border> borders;
  Expr value;
  bool is_output = false;
  Comment comment;
};

struct Statement {
  enum class Kind : uint8_t { Let, Assignment };

  Kind kind = Kind::Let;
  /// An assignment uses its name, value and comment.
  Definition definition;
  std::vector<Expr> subscripts;
  /// The operation of `+=` and its kind.
  std::optional<Op> update;
};

struct Function {
  Name name;
  std::vector<Definition> parameters;
  Type type = Type::I32;
  std::vector<Definition> lets;
  Expr result;
  Comment comment;
};

struct Pipeline {
  Name name;
  std::vector<Definition> parameters;
  std::vector<Statement> body;
  Comment comment;
};

struct File {
  std::vector<Definition> constants;
  std::vector<Function> functions;
  std::vector<Pipeline> pipelines;
};

}  // namespace sluice::ast
