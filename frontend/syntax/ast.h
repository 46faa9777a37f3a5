// A .pipe file as written, before names and types are checked.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "ir/op.h"
#include "ir/schedule.h"
#include "ir/type.h"

namespace sluice::ast {

constexpr size_t max_rank = 6;

/// A path such as `p.inner.x0` is one name.
struct Name {
  std::string text;
  Span span;
};

struct Expr {
  enum class Kind : uint8_t {
    Integer,
    Real,
    Bool,
    Name,
    Subscript,
    Call,
    Operator,
    Reduce,
    Table,
    Range,
    Tuple
  };

  Kind kind = Kind::Name;
  Span span;
  /// A literal's text, the name that is read or called, or a range's variable if it has one.
  Name name;
  Op op = Op::Constant;
  Reduction reduction = Reduction::Sum;
  /// For a Range: start, end and step, or nothing for `..`. For a Reduce: its ranges, then the
  /// body.
  std::vector<Expr> args;
  bool is_parenthesized = false;
  /// An argument marked `out`.
  bool is_output = false;
};

struct Border {
  Op mode = Op::ClampIndex;
  std::optional<Expr> outside;
  Span span;
};

/// What a constant, a parameter, a `let` and a `var` have in common. Each allows only some of the
/// parts.
struct Definition {
  Name name;
  std::optional<Name> type;
  std::vector<Name> indices;
  std::vector<Expr> shape;
  std::vector<Border> borders;
  Expr value;
  bool is_input = true;
  bool is_output = false;
  bool is_const = false;
  Comment comment;

  /// Whether it is a parameter such as `a: f32[.., ..]`.
  [[nodiscard]] bool is_shapeless() const {
    return !shape.empty() && shape[0].kind == Expr::Kind::Range;
  }
};

struct Statement {
  enum class Kind : uint8_t {
    Let,
    Var,
    Assignment,
    Append,
    Call,
    Require,
    Break,
    Return,
    For,
    While,
    Do,
    If
  };

  Kind kind = Kind::Let;
  Span span;
  /// Any statement may have a comment. The value is also the call, the condition or the range.
  Definition definition;
  bool is_cached = false;
  bool has_initializer = false;
  bool is_reversed = false;
  /// What is assigned: names or subscripts. For a `let` of a tuple, its names.
  std::vector<Expr> targets;
  /// The operation of `+=` and its kind.
  std::optional<Op> update;
  /// Of a scatter or an `append`.
  std::vector<Expr> ranges;
  std::optional<Expr> filter;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

/// What functions and pipelines have in common.
struct Callable {
  Name name;
  std::vector<Name> type_parameters;
  std::vector<Definition> parameters;
  std::vector<Statement> body;
  Comment comment;

  /// Whether it has a meaning only with the arguments of a call.
  [[nodiscard]] bool is_generic() const {
    return !type_parameters.empty() ||
           std::ranges::any_of(parameters, [](const Definition &parameter) {
             return parameter.is_const || parameter.is_shapeless();
           });
  }
};

struct Function : Callable {
  std::vector<Name> results;
};

struct Pipeline : Callable {};

struct Record {
  Name name;
  std::vector<Definition> members;
};

/// An array, and the number after it in `a[2]`, if any.
struct ScheduledArray {
  Name name;
  std::optional<Expr> assignment;
};

struct ScheduleLine {
  Directive::Kind kind = Directive::Kind::Tile;
  ScheduledArray array;
  std::vector<Name> axes;
  /// If the line has any, one for each of `axes`.
  std::vector<Expr> extents;
  std::vector<Mapping> mappings;
  std::optional<ScheduledArray> kernel;
  Span span;
};

struct Schedule {
  Name pipeline;
  std::vector<Name> targets;
  std::vector<ScheduleLine> lines;
};

struct File {
  /// File names, without their quotes.
  std::vector<Name> uses;
  std::vector<Name> imports;
  std::vector<Record> records;
  std::vector<Schedule> schedules;
  std::vector<Definition> types;
  std::vector<Definition> constants;
  std::vector<Function> functions;
  std::vector<Pipeline> pipelines;
};

}  // namespace sluice::ast
