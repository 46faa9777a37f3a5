// What a pipeline does, in order: structured control flow around the definitions of arrays.
#pragma once

#include <variant>

#include "ir/expr.h"

namespace sluice {

/// The integers from lo to hi inclusive. Both are i32 or i64, and known on the host.
struct Interval {
  Expr lo;
  Expr hi;
};
using Box = std::vector<Interval>;

struct Instruction;
using Body = std::vector<Instruction>;

/// Computes a stage or an update.
struct Define {
  ArrayId array{};
};

/// Gives a merge, or an output, its value on this path. It costs nothing if both share a buffer.
struct Carry {
  enum class Means : uint8_t { Copy, Swap };

  ArrayId from{};
  ArrayId to{};
  /// Once arrays have buffers, only the carries between different ones are left.
  Means means = Means::Copy;
  /// For a copy.
  std::string reason;
};

/// A loop's test that the device makes. The host runs ahead, and only now and then looks at it.
struct DeviceTest {
  /// A scalar: the round in which the loop ended, or 0.
  ArrayId stop{};
  /// The host's count of the rounds since it last looked, and its copy of `stop`.
  Var round;
  Var last_round;
};

/// With no counter, it runs until a Break.
struct Loop {
  Var counter;
  Expr start;
  Expr end;
  int64_t step = 1;
  bool is_reversed = false;
  Body body;
  std::optional<DeviceTest> device_test;

  /// The condition of a `while`, if the body opens by testing one.
  [[nodiscard]] Expr leading_test() const;
};

struct Branch {
  Expr condition;
  Body then;
  Body otherwise;
  /// Whether it only asks if the loop that ends it runs, for the sake of copies hoisted from that.
  bool only_guards_loop = false;

  /// Whether it is `if (condition) break;`.
  [[nodiscard]] bool is_only_exit() const;
};

struct Break {};

/// `body` defines `array` from entry values and inputs alone, so it may be skipped on later calls.
struct Cached {
  ArrayId array{};
  Body body;
  /// What it depends on.
  std::vector<Var> scalars;
  std::vector<ArrayId> inputs;
};

/// Some elements of the dense array that a C function is given.
struct Touch {
  /// Null ends mean all of it.
  Interval elements;
  bool is_write = false;
  /// Whether every one of them is written.
  bool is_certain = false;
};

struct HostArgument {
  enum class Kind : uint8_t { Value, Pointer, Buffer, Verbatim };

  Kind kind = Kind::Value;
  /// The C parameter's name.
  std::string name;
  /// For a Value.
  Expr value;
  /// The C parameter's type, if the argument must be cast to it.
  std::string c_type;
  /// For Verbatim: a C name, or else a pipeline parameter of an imported type.
  std::string text;
  std::optional<size_t> parameter;
  bool dereferences = false;

  /// For a Pointer or a Buffer: the array before the call and, if it may change, after it.
  ArrayId array{};
  std::optional<ArrayId> result;
  /// Empty for the whole array.
  Box slice;
  std::vector<Touch> touches;
  /// For a pointer to a scalar that the host holds: the copy that the callee gets.
  Var cell;

  [[nodiscard]] bool is_array() const {
    return (kind == Kind::Pointer && !cell) || kind == Kind::Buffer;
  }
  /// The version whose buffer the callee gets.
  [[nodiscard]] ArrayId passed() const { return result.value_or(array); }
};

struct HostCall {
  std::string function;
  /// Its number among the program's host calls.
  size_t site = 0;
  std::vector<HostArgument> arguments;
  /// The scalar that it returns, if that is used; later, the host's variable for it.
  std::optional<ArrayId> result;
  Var returned;
};

// The rest are in plans only.

/// Scalar work on the host.
struct Compute {
  enum class Kind : uint8_t { Constant, Variable, Assignment };

  Kind kind = Kind::Constant;
  Var var;

  Expr value;
  /// Which of the pipeline's host blocks it is lowered to.
  size_t block = 0;
};

struct Launch {
  size_t group = 0;
};

/// Readies a temporary buffer. What it held is lost.
struct Acquire {
  size_t buffer = 0;
};

/// Sets an array to zero, on each side that touches it.
struct Fill {
  ArrayId array{};
  /// If it is only for the next kernel's atomics, and so on the device alone: the reason.
  std::string reason;
};

/// A request that part of a buffer be current on one side, or notice that it is overwritten there.
struct Transfer {
  enum class Kind : uint8_t { Need, Overwrite };

  Kind kind = Kind::Need;
  size_t buffer = 0;
  bool on_device = false;
  /// An axis with null ends is whole.
  Box box;
  /// Narrows it to a run of the box's elements, unless its ends are null.
  Interval elements;
  std::string reason;
  /// Whether it was moved out of a loop.
  bool is_hoisted = false;
};

struct Instruction {
  std::variant<Define, Carry, Loop, Branch, Break, Cached, HostCall, Compute, Launch, Acquire, Fill,
               Transfer>
      kind;
  Span span;
  Comment comment;
  /// The calls of pipelines that led to it, outermost first.
  std::vector<Span> calls;

  template <class Kind>
  [[nodiscard]] Kind *as() {
    return std::get_if<Kind>(&kind);
  }
  template <class Kind>
  [[nodiscard]] const Kind *as() const {
    return std::get_if<Kind>(&kind);
  }
};

std::vector<Body *> bodies_in(Instruction &instruction);
std::vector<const Body *> bodies_in(const Instruction &instruction);
/// The expressions that stand in the instruction itself.
std::vector<Expr *> operands_of(Instruction &instruction);
Exprs operands_of(const Instruction &instruction);

/// Visits instructions at any depth, in the order of the source.
void for_each_instruction(Body &body, const std::function<void(Instruction &)> &visitor);
void for_each_instruction(const Body &body,
                          const std::function<void(const Instruction &)> &visitor);
/// Calls `visitor` on every body within `body`, and then on `body`.
void for_each_body(Body &body, const std::function<void(Body &)> &visitor);
/// Whether `test` holds for the instruction, or for any within it.
bool holds_within(const Instruction &instruction,
                  const std::function<bool(const Instruction &)> &test);
/// Whether a Break within `instruction` leaves the loop around it.
bool may_leave(const Instruction &instruction);
/// Its comment goes to the next instruction.
void erase_instruction(Body &body, size_t position);
/// The arrays that Defines at any depth compute, in order.
std::vector<ArrayId> definitions_in(const Body &body);

}  // namespace sluice
