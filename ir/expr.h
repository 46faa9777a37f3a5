// Expressions: immutable trees, shared freely, used by programs, plans and kernels alike.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/diagnostics/source.h"
#include "ir/range.h"

namespace sluice {

struct Node;
using Expr = std::shared_ptr<const Node>;
using Exprs = std::vector<Expr>;

/// Positions in a Program's lists of arrays and functions.
enum class ArrayId : uint32_t {};
enum class FunctionId : uint32_t {};

/// How the iterations of a loop run. Blocks are a GPU's blocks, or the calls that a CPU's threads
/// share out. LookUps is a serial loop that mostly reads at indices which it has itself read.
enum class Mapping : uint8_t { Blocks, Threads, Serial, Unrolled, Lanes, LookUps };

/// What is settled about the loop of a reduction or a recurrence. It is kept with the loop's
/// variable, and so outlasts inlining.
struct LoopChoice {
  /// AroundPoints is outside the innermost loops over points: a row's, or a block of registers'.
  enum class Place : uint8_t { Free, AroundTile, AroundPoints, Inside };

  Place place = Place::Free;
  std::optional<Mapping> mapping;
  /// How many values it takes at a time.
  int64_t split = 1;
  /// Whether it prefetches the next row.
  bool prefetches = false;
  /// Whether it is a contraction's, and so stays a loop however short it is.
  bool is_contracted = false;

  [[nodiscard]] bool is_outside() const {
    return place == Place::AroundTile || place == Place::AroundPoints;
  }
};

/// A named value. Two variables are the same only if they are the same object.
struct Variable {
  std::string name;
  Type type = Type::I32;
  /// Every value it takes.
  Range range = Range::of_type(type);
  /// Whether it is a size or an `in` scalar or, once scalars are placed, any value of the host's.
  bool is_entry = false;
  /// Whether a loop runs it from one end of its range to the other.
  bool is_counter = false;
  /// For a Let of a reduction: whether it shares the loop of the Let before it.
  bool shares_loop = false;
  /// For a function: whether its loops need all of the registers, so that it is compiled apart.
  bool is_apart = false;
  LoopChoice loop;
  /// The array that it holds some of, or whose definition has its loop.
  std::optional<ArrayId> array;
  Comment comment;
};
using Var = std::shared_ptr<const Variable>;

/// A reduction that is written out term by term, so that each term can be planned by itself.
struct UnrolledLoops {
  struct Loop {
    Var counter;
    int64_t start = 0;
    int64_t count = 0;
    int64_t step = 1;
  };

  Reduction reduction = Reduction::Sum;
  std::vector<Loop> loops;
  /// For each point in turn, whether it has a term. One that is 0 drops out of a sum.
  std::vector<bool> has_term;
  /// Whether each row is combined by itself first.
  bool has_rows = false;
};

struct Node {
  Op op = Op::Constant;
  Type type = Type::I32;
  Exprs args;
  /// The variables that the node names or binds. On a Constant, the `const` it came from.
  std::vector<Var> vars;
  Scalar value;
  ArrayId array{};
  FunctionId function{};
  Reduction reduction = Reduction::Sum;
  std::string name;
  /// Integer arithmetic that is known not to wrap, by proof or by a check on entry.
  bool exact = false;
  /// A float Mul or Lerp whose product no compiler may fuse with an addition.
  bool is_rounded = false;
  /// A Select, And or Or whose later operands are unsafe to compute unless its first allows, or a
  /// Reduce whose ranges are not constant.
  bool guards = false;
  /// On each operation that joins the terms of such a reduction.
  std::shared_ptr<const UnrolledLoops> unrolled;
  Span span;
  size_t hash = 0;
};

/// The largest extent of any axis. The slack below 2^31 keeps tile and halo arithmetic in i32.
constexpr int64_t max_extent = (int64_t{1} << 31) - (1 << 20);
/// How much longer an axis of a temporary may be, to hold a halo.
constexpr int64_t extent_slack = 1 << 18;

Var make_var(std::string name, Type type);
Var make_var(std::string name, Type type, Range range);
/// A variable that holds some of `array`.
Var make_var(std::string name, Type type, Range range, std::optional<ArrayId> array);
/// Another variable like `var`.
Var renamed(const Var &var, std::string name);
Var make_counter(std::string name, int64_t first, int64_t last);
/// A variable that the host holds.
Var entry_variable(std::string name, Type type, const Range &range);

Expr make(Node node);
/// A scalar operation whose type follows from its operands.
Expr make(Op op, Exprs args);
/// Like make, for arithmetic that cannot wrap.
Expr make_exact(Op op, Exprs args);
Expr constant(Type type, Scalar value);
Expr integer(Int128 value, Type type = Type::I32);
Expr value_of(const Var &var);
/// `e` converted to `type`: `e` itself if it has that type, and a constant if it is one.
Expr cast(Type type, const Expr &e, Op op = Op::Cast);
Expr let(const Var &var, const Expr &value, const Expr &body);
Expr read(ArrayId array, Type type, Exprs indices, Op op = Op::Read);
Expr intrinsic(std::string name, Type type, Exprs args);
Expr tuple(Exprs values);
/// `terms` joined left to right by `op`. There must be at least one.
Expr join(Op op, const Exprs &terms);
/// The terms that `op` joins in `e`, in order.
Exprs terms_of(Op op, const Expr &e);
/// Whether both compare one value with a constant. Joined, they may be always true or always false,
/// which C compilers warn of.
bool limit_one_value(const Expr &a, const Expr &b);
Expr with_args(const Expr &e, Exprs args);
/// The opposite condition, with no `!` where it can do without.
Expr negation_of(const Expr &test);

/// The value of an integer or bool constant that fits int64_t.
std::optional<int64_t> as_integer(const Expr &e);
inline bool is_integer_value(const Expr &e, int64_t value) { return as_integer(e) == value; }
inline bool is_ref(const Expr &e, const Var &var) {
  return e->op == Op::Variable && e->vars[0] == var;
}

/// One range of a Reduce node. It may use the variables of those before it.
struct ReductionRange {
  Var var;
  Expr start;
  Expr end;
  int64_t step = 1;

  /// How many values it has, if that is a constant.
  [[nodiscard]] std::optional<int64_t> count() const;
};
std::vector<ReductionRange> ranges_of(const Expr &reduce);
Expr reduce(Reduction reduction, const std::vector<ReductionRange> &ranges, const Expr &body,
            const Span &span = {});
/// A Reduce node with new variables, which `edit` has changed. It gets each one's position too.
Expr with_loops(const Expr &reduce, llvm::function_ref<void(Variable &, size_t)> edit);
/// Whether both have the same values, whatever their variables.
bool are_alike(const std::vector<ReductionRange> &a, const std::vector<ReductionRange> &b);
/// How many times a Reduce node evaluates its body. If its ranges are not constant, an estimate.
double points_of(const Expr &reduce);
/// A Store or Scatter of `value`.
Expr store(Op op, Exprs indices, const Expr &value, Reduction combine = Reduction::Each,
           const Span &span = {});
/// What is left of `e` without the Let nodes around it.
const Expr &under_lets(const Expr &e);
/// `e`, with `edit` applied to what is under its Lets.
Expr with_lets_kept(const Expr &e, llvm::function_ref<Expr(const Expr &)> edit);
/// The Reduce nodes that are computed whenever `e` is, apart from those within one.
Exprs reductions_in(const Expr &e);
/// The Store or Scatter inside an update's definition.
const Expr &store_in(const Expr &definition);
inline bool is_read(const Expr &e) { return e->op == Op::Read || e->op == Op::Load; }
inline bool is_reduce(const Expr &e) { return e->op == Op::Reduce; }
inline bool is_store(const Expr &e) { return e->op == Op::Store || e->op == Op::Scatter; }
/// The same access, to another array.
Expr with_array(const Expr &access, ArrayId array);

/// Structural equality.
bool equal(const Expr &a, const Expr &b);
bool equal(const Exprs &a, const Exprs &b);
/// Appends `e` unless an equal expression is there.
void add_unique(Exprs &list, const Expr &e);

/// Calls `visitor` on every node, parents first.
void for_each_node(const Expr &e, llvm::function_ref<void(const Expr &)> visitor);
bool contains(const Expr &e, llvm::function_ref<bool(const Expr &)> test);
bool uses(const Expr &e, const Var &var);
/// Whether `e` is made of constants and entry values alone.
bool is_entry_value(const Expr &e);

using Rewriter = std::function<Expr(const Expr &)>;
Expr map_args(const Expr &e, llvm::function_ref<Expr(const Expr &)> rewriter);
/// Applies `rewriter` to every node, children first.
Expr rewrite(const Expr &e, llvm::function_ref<Expr(const Expr &)> rewriter);
/// Replaces each of `vars` by its value. Variables that `e` binds are made afresh.
Expr substitute(const Expr &e, const std::vector<Var> &vars, const Exprs &values);
/// Computes a scalar operation on constants; returns any other node as it is.
Expr fold(const Expr &e);

}  // namespace sluice
