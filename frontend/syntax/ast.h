// A .pipe file as written, before names and types are checked.
#pragma once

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
    Range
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
  std::optional<Type> type;
  /// For a parameter of an imported type.
  std::optional<Name> c_type;
  std::vector<Name> indices;
  std::vector<Expr> shape;
  std::vector<Border> borders;
  Expr value;
  bool is_input = true;
  bool is_output = false;
  Comment comment;
};

struct Statement {
  enum class Kind : uint8_t { Let, Var, Assignment, Call, Require, Break, For, While, Do, If };

  Kind kind = Kind::Let;
  Span span;
  /// Any statement may have a comment. The value is also the call, the condition or the range.
  Definition definition;
  bool is_cached = false;
  bool has_initializer = false;
  bool is_reversed = false;
  std::vector<Expr> subscripts;
  /// The operation of `+=` and its kind.
  std::optional<Op> update;
  /// A scatter's.
  std::vector<Expr> ranges;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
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
  std::vector<Definition> constants;
  std::vector<Function> functions;
  std::vector<Pipeline> pipelines;
};

}  // namespace sluice::ast
