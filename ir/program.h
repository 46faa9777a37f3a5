// A checked .pipe file. Arrays are values: each assignment defines a new one.
#pragma once

#include <string>
#include <vector>

#include "ir/expr.h"

namespace sluice {

/// What a read outside one axis of an array gives.
struct Border {
  /// An index remap such as ClampIndex, or Inside for a constant.
  Op mode = Op::ClampIndex;
  /// The constant, an entry value.
  Expr outside;
};

/// The integers from lo to hi inclusive. Both are i32 or i64 entry values.
struct Interval {
  Expr lo;
  Expr hi;
};
using Box = std::vector<Interval>;

/// An array or, at rank 0, a scalar. It never changes.
struct Array {
  enum class Kind : uint8_t { Input, Table, Stage };

  Kind kind = Kind::Stage;
  std::string name;
  Type type = Type::I32;
  /// One i32 entry value an axis. Empty for a scalar and for a shapeless stage.
  Exprs shape;
  /// One for each axis, or none.
  std::vector<Border> borders;
  /// A stage is `definition` as a function of `indices`.
  std::vector<Var> indices;
  Expr definition;
  /// A table's elements, row-major.
  std::vector<Scalar> elements;
  Comment comment;
  Span span;

  /// Holds whatever a read gives. Value range analysis narrows it.
  Range range = Range::of_type(type);
  /// For a shapeless stage, from region analysis: the points that may be read, provided that no
  /// extent in `needed_by` is 0. If one is, none is read.
  Box region;
  Exprs needed_by;

  [[nodiscard]] size_t rank() const { return kind == Kind::Stage ? indices.size() : shape.size(); }
  /// The type that Sluice's own memory holds it in.
  [[nodiscard]] Type storage_type() const { return narrowest_type(type, range); }
  [[nodiscard]] bool is_shapeless() const { return shape.size() != rank(); }
};

struct Function {
  std::string name;
  std::vector<Var> parameters;
  Expr body;
  Comment comment;
};

struct Parameter {
  std::string name;
  Type type = Type::I32;
  bool is_output = false;
  Exprs shape;
  /// An `in` scalar's value. Null for every other parameter.
  Var scalar;
  /// An input's contents on entry, or an output's on return.
  ArrayId array{};
  Comment comment;
  Span span;
};

/// A size, and the first axis that it stands alone in.
struct Size {
  Var var;
  size_t parameter = 0;
  size_t axis = 0;
};

/// Something that must hold on entry, or the call fails before it writes anything.
struct Check {
  Expr condition;
  std::string message;
  Span span;
};

struct Pipeline {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<Size> sizes;
  /// In order: a check may rely on those before it.
  std::vector<Check> checks;
  /// The stages, each after those that it reads.
  std::vector<ArrayId> body;
  Comment comment;
  Span span;
};

/// The `///` comment of a constant, a table or a function.
struct Note {
  std::string name;
  Comment comment;
};

struct Program {
  std::vector<Array> arrays;
  std::vector<Function> functions;
  std::vector<Pipeline> pipelines;
  /// In the end, only of the definitions that the kernels no longer name.
  std::vector<Note> notes;

  Array &operator[](ArrayId id) { return arrays[static_cast<size_t>(id)]; }
  const Array &operator[](ArrayId id) const { return arrays[static_cast<size_t>(id)]; }
  const Function &operator[](FunctionId id) const { return functions[static_cast<size_t>(id)]; }

  /// Invalidates references to the other arrays.
  ArrayId add(Array array) {
    arrays.push_back(std::move(array));
    return static_cast<ArrayId>(arrays.size() - 1);
  }
};

/// A Call with the function's body in its place, and the values of its `let`s in theirs.
Expr expand_call(const Program &program, const Expr &call);
/// The element that a Read of a table at constant indices gives, or null if it is no such read.
Expr table_element(const Program &program, const Expr &read);

}  // namespace sluice
