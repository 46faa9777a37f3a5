// A checked .pipe file. Arrays are values: each assignment defines a new one.
#pragma once

#include <string>
#include <vector>

#include "ir/c_code.h"
#include "ir/control.h"
#include "ir/schedule.h"

namespace sluice {

/// What a read outside one axis of an array gives.
struct Border {
  /// An index remap such as ClampIndex, or Inside for a constant.
  Op mode = Op::ClampIndex;
  /// The constant, an entry value.
  Expr outside;

  bool operator==(const Border &other) const {
    return mode == other.mode && (!outside || equal(outside, other.outside));
  }
};

/// An array or, at rank 0, a scalar.
struct Array {
  enum class Kind : uint8_t {
    Input,
    Table,
    Stage,
    Update,  ///< `base`, after the stores of `definition`. They all read the values from before.
    Merge,   ///< Whatever was last carried into it.
    HostResult,  ///< What a host call returns, or leaves in an argument.
  };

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
  /// A recurrence that stores every element may have none.
  std::optional<ArrayId> base;
  /// An update whose innermost loop is in order, and reads the stores before it from the update
  /// itself.
  bool is_recurrence = false;
  /// Whether a recurrence is several statements, which each point goes through in order.
  bool is_joint = false;
  /// Whether a recurrence stands for a reduction, whose floats may be combined in any order.
  bool may_reorder = false;
  /// The other arrays that it then updates. They have bases, but no definitions of their own.
  std::vector<ArrayId> companions;
  /// Which of the source's assignments to its name it is, from 1.
  int assignment = 0;
  /// Why a stage cannot be fused away, if it cannot.
  std::string reason_to_store;
  /// Whether the compiler made it, to hold the parts of a reduction.
  bool is_partial = false;
  /// Whether it is the terms of a scalar's reduction, which its kernel combines and never stores.
  bool is_terms = false;
  /// Whether a scalar is the device's, though the host reads it.
  bool stays_on_device = false;
  /// Whether the compiler made it for the host to fill, though a device reads it.
  bool is_upload = false;
  /// Whether no two points of its scatter meet.
  bool has_distinct_targets = false;
  /// A table's elements, row-major.
  std::vector<Scalar> elements;
  Comment comment;
  Span span;

  /// Holds whatever a read gives. Value range analysis narrows it.
  Range range = Range::of_type(type);
  /// For a shapeless stage, from region analysis: the points that may be read, provided that
  /// everything in `needed_by` is above 0. Otherwise none is read. An i32 there is an extent.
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

/// What the Procedure nodes of one `fn` share. With the same arguments, they have the same results.
struct ProcedureHead {
  std::string name;
  std::vector<Var> results;
  Comment comment;

  struct ArrayParameter {
    ArrayId array{};
    std::string name;
    /// What the function calls each extent, if anything.
    std::vector<std::string> sizes;
  };
  std::vector<ArrayParameter> arrays;
};

struct Parameter {
  std::string name;
  Type type = Type::I32;
  bool is_input = true;
  bool is_output = false;
  Exprs shape;
  /// An `in` scalar's value.
  Var scalar;
  /// For an array or another scalar: an input's contents, and where an output's are carried last.
  ArrayId array{};
  /// For an output scalar, once scalars are placed: the caller's variable.
  Var cell;
  /// For a parameter of an imported type: how C spells it. A record goes by pointer.
  std::string c_type;
  bool is_record = false;
  /// For a member, such as `p.data`: its record's parameter. Members follow all the others.
  std::optional<size_t> record;
  /// For a member: whether the struct holds the elements, instead of pointing to them.
  bool is_embedded = false;
  bool is_used = true;
  Comment comment;
  Span span;

  [[nodiscard]] bool has_array() const { return !scalar && c_type.empty(); }
  /// A member's name within its record.
  [[nodiscard]] std::string member() const { return name.substr(name.find('.') + 1); }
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
  Body body;
  /// In a plan, only the lines that are in force.
  Schedule schedule;
  std::vector<DroppedLine> dropped_lines;
  Comment comment;
  Span span;
};

struct Program {
  std::vector<Array> arrays;
  std::vector<Function> functions;
  std::vector<ProcedureHead> procedures;
  std::vector<Pipeline> pipelines;
  /// The names of the file's generic pipelines.
  std::vector<std::string> only_for_calling;
  CCode c_code;
  /// The .pipe files that `use` brought in.
  std::vector<std::shared_ptr<const SourceFile>> libraries;
  /// The text of each `-D`, which spans may point into too.
  std::vector<std::shared_ptr<const SourceFile>> replacements;

  /// Whether floats must have the reference's bits.
  bool is_strict = false;
  /// Whether HVX has vectors of floats, as it does from v68 on.
  bool has_hvx_floats = false;

  Array &operator[](ArrayId id) { return arrays[static_cast<size_t>(id)]; }
  const Array &operator[](ArrayId id) const { return arrays[static_cast<size_t>(id)]; }
  const Function &operator[](FunctionId id) const { return functions[static_cast<size_t>(id)]; }

  /// Invalidates references to the other arrays.
  ArrayId add(Array array) {
    arrays.push_back(std::move(array));
    return static_cast<ArrayId>(arrays.size() - 1);
  }
};

/// Applies `rewriter` to the definitions and the operands in `body`, at any depth.
void rewrite_body(Program &program, Body &body, const Rewriter &rewriter);
/// What a Define of `id` computes: its companions, and then itself.
std::vector<ArrayId> defined_with(const Program &program, ArrayId id);
/// The array that a stage has the shape and the elements of, if it is only a copy.
std::optional<ArrayId> copied_array(const Program &program, const Array &stage);
/// A value that stands where an array has none, and is in its range.
Expr filler_for(const Array &array);
/// The arrays that `e` reads, without tables.
std::set<ArrayId> arrays_read_by(const Program &program, const Expr &e);
/// Whether `e` uses no variable but the pipeline's sizes and `in` scalars.
bool is_known_on_entry(const Pipeline &pipeline, const Expr &e);
/// Indices for a statement that names none.
std::vector<Var> implicit_indices(size_t rank);
Exprs values_of(const std::vector<Var> &vars);

/// A Call with the function's body in its place, and the values of its `let`s in theirs. Null if
/// that is huge, as for a hash whose every round reads the last twice.
Expr expand_call(const Program &program, const Expr &call);
/// The same for the Lets around `e`.
Expr without_lets(const Expr &e);
/// The element that a Read of a table at constant indices gives, or null if it is no such read.
Expr table_element(const Program &program, const Expr &read);

}  // namespace sluice
