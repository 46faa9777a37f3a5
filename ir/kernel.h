// Kernels: loops, memory and barriers. Every operation here means the same in C as in the language.
#pragma once

#include <set>
#include <string>
#include <variant>
#include <vector>

#include "ir/plan.h"

namespace sluice {

enum class Space : uint8_t { Private, Shared, Global };

/// A variable as it is declared. For a pointer or an array, its type is that of the elements.
struct Declaration {
  Var var;
  bool is_pointer = false;
  /// An array's dimensions or, for a pointer, those of the arrays that it points to.
  Exprs dimensions;
  bool is_writable = false;
  Space space = Space::Private;
  /// Whether whole vectors are loaded from it.
  bool is_aligned = false;
  /// For a thread's own array that is seldom used: whether it must stay out of registers.
  bool is_volatile = false;
  /// For a pointer that is a parameter: whether other pointers, or other threads, reach its memory.
  bool may_alias = false;
  /// For an array of pointers: its dimensions.
  Exprs pointer_counts;
  /// For a variable of type Void: the struct of the runtime that it is.
  std::string_view record;
};

struct Statement;
using Block = std::vector<Statement>;

struct Declare {
  Declaration what;
  /// May be null.
  Expr value;
};

/// `target` is a Variable or an Element.
struct Assign {
  Expr target;
  Expr value;
};

/// Runs `body` with `var` from `start`, then at each `next`, while it is below `end`.
struct For {
  /// InOrder: an iteration may read what an earlier one stored. Exclusive: one thread runs it at a
  /// time. LooksUp: most of its work is reading at indices that it has itself read.
  enum class Hint : uint8_t { None, Vectorize, Unroll, KeepRolled, InOrder, Exclusive, LooksUp };

  Var var;
  Expr start;
  Expr end;
  Expr next;
  Block body;
  Hint hint = Hint::None;
  /// How many iterations to take at once, if that is settled. For Vectorize, with the widest
  /// vectors.
  int64_t lanes = 0;
  /// For Vectorize: its place in the plan, as a group and one of that group's `all_steps`.
  std::optional<std::pair<size_t, size_t>> step;
  /// Whether some C compiler may leave it scalar all the same.
  bool may_stay_scalar = false;
  /// Whether an iteration may run twice, so that a last vector can overlap the one before.
  bool may_repeat = false;
};

/// Runs `body`, and then again while `condition` holds.
struct Repeat {
  Block body;
  Expr condition;
  /// Whether even the first time depends on it.
  bool tests_first = false;
};

/// Leaves the innermost loop.
struct Leave {};

/// With no condition, a plain scope.
struct If {
  Expr condition;
  Block then;
  Block otherwise;
  /// If a plain scope has this name, it ends up as a function, so that its pointers are `restrict`.
  Var function;
  /// Whether all the threads of a block go the same way.
  bool is_uniform = false;
};

/// Waits for every thread of the block, and makes their writes to shared memory visible.
struct Barrier {
  /// Whether it must order accesses to global memory too.
  bool covers_global = false;
};

/// Copies a run of elements between a thread's own array and memory, in vectors where it can.
struct Move {
  /// Both are Addresses.
  Expr registers;
  Expr memory;
  Space space = Space::Global;
  bool is_store = false;
  /// The elements in all, and in each vector. Shared memory is always aligned for those.
  int64_t length = 0;
  int64_t piece = 0;
  /// How many of its points exist, or null if all do. A load sets the others to 0.
  Expr count;
  /// For a run of pixels: the elements in each, and the stride between them in memory.
  int64_t channels = 1;
  Expr pixel_stride;
};

struct Evaluate {
  Expr call;
};

struct Return {
  /// May be null.
  Expr value;
};

/// A comment that starts a paragraph: the source's own lines, then the compiler's sentence.
struct Remark {
  Comment source;
  std::string text;
};

struct Statement : std::variant<Declare, Assign, For, Repeat, Leave, If, Barrier, Move, Evaluate,
                                Return, Remark> {
  using variant::variant;
};

/// A box of an array, in the order that HVX's look-up instructions want.
struct TableLayout {
  struct Axis {
    size_t axis = 0;
    int64_t first = 0;
    int64_t count = 1;

    bool operator==(const Axis &) const = default;
  };

  ArrayId array{};
  /// The variable that holds the array, if it is a constant.
  Var constant;
  /// For vgather, and not for vlut.
  bool is_gathered = false;
  /// Outermost first. The last ones make one table of `entries`, and the others choose a table.
  std::vector<Axis> axes;
  int64_t entries = 1;
  /// Whether the runtime hears of every change to the array, so that the layout can be kept.
  bool is_kept = false;

  bool operator==(const TableLayout &) const = default;
};

/// A kernel's parameter, and what the host passes for it.
struct KernelParameter {
  enum class Source : uint8_t {
    Data,
    Stride,
    Entry,
    LineBuffer,
    Scratch,
    Counters,
    Table,
    Worker,
    Tile
  };

  Declaration what;
  Source source = Source::Entry;
  /// For Data and Stride.
  size_t buffer = 0;
  size_t axis = 0;
  /// For a Stride between short runs such as pixels: its value when they are packed.
  std::optional<int64_t> packed_stride;
  /// For a LineBuffer: the byte at which it starts in the kernel's scratch memory.
  int64_t offset = 0;
  /// For Data: whether atomics change its narrow elements by swapping the words around them.
  bool is_swapped_by_words = false;
  /// For an Entry: what the host passes, if that is not the variable itself.
  Expr value;
  /// For a Table.
  TableLayout table;
};

/// A part of one or more kernels. An Intrinsic with `name` as its variable calls it.
struct Subroutine {
  Var name;
  std::vector<Declaration> parameters;
  Block body;
};

struct Kernel {
  std::string name;
  /// The group that it is for. A launch runs all of a group's kernels, in order.
  size_t group = 0;
  /// The earlier kernel of the pipeline whose code it runs, if any. It then has no body of its own.
  std::optional<size_t> same_as;
  /// Goes before the names of the host's variables for it.
  std::string prefix;
  std::string description;
  std::vector<KernelParameter> parameters;
  Block body;
  /// What the host works out just before it.
  Block preamble;
  /// The device memory that it needs for its Scratch parameter, if it is the first to use that.
  Expr scratch_bytes;
  /// For a kernel of plain C: the memory that each thread needs for its LineBuffer parameters.
  int64_t line_bytes = 0;
  /// The host runs it once for each tile. This is their number, an i64 of entry values.
  Expr tiles;
  /// A block's threads, on a GPU.
  Expr threads;
  int64_t shared_bytes = 0;
  /// How many blocks must fit on a multiprocessor at once, which limits each thread's registers.
  /// With 0, the target's compiler chooses.
  int64_t resident_blocks = 0;
  /// Whether its tiles must run one after another.
  bool is_serial = false;
};

inline bool has_pixel_stride(const Kernel &kernel) {
  return std::ranges::any_of(kernel.parameters, [](const KernelParameter &parameter) {
    return parameter.packed_stride.has_value();
  });
}

/// A `fn`, ready to print.
struct Routine {
  FunctionId function{};
  std::vector<Var> parameters;
  Type type = Type::I32;
  Block body;
};

/// A pipeline, ready to print. Its host expressions mean the same in C as in the language, and the
/// intervals in its body end before their `hi`.
struct LoweredPipeline : PlannedPipeline {
  /// In the order of the plan's groups.
  std::vector<Kernel> kernels;
  /// The shapes as the host computes them. The pipeline keeps them as the user wrote them.
  std::vector<Exprs> parameter_shapes;
  std::vector<Exprs> buffer_shapes;
  /// The statements of each Compute. A Load in them is of an element that the host must fetch.
  std::vector<Block> host_blocks;

  [[nodiscard]] const Kernel &code_of(const Kernel &kernel) const {
    return kernel.same_as ? kernels[*kernel.same_as] : kernel;
  }
};

/// A number with a name, such as a tile's width.
struct NamedConstant {
  Var var;
  int64_t value = 0;
};

/// All that one target's files hold.
struct Module {
  Program program;
  std::vector<NamedConstant> constants;
  /// The tables that are read at run time, each with the variable that kernels know it by.
  std::vector<std::pair<ArrayId, Var>> tables;
  std::vector<std::pair<ArrayId, Var>> host_tables;
  /// Callees first.
  std::vector<Routine> routines;
  std::vector<Subroutine> subroutines;
  std::vector<LoweredPipeline> pipelines;
};

Expr call_of(const Var &subroutine, Exprs args);
/// Those that `block` calls, directly or not, callees first.
std::vector<const Subroutine *> subroutines_in(const Module &module, const Block &block);
/// Calls `visitor` on the body of each subroutine and kernel.
void for_each_body(Module &module, const std::function<void(Block &)> &visitor);

Expr element(const Var &array, Exprs indices);
Expr address(const Var &array, Exprs indices);
/// The address of an array of arrays, or of one of them, as that of all its elements in a row. C
/// would not let the address of the first element reach beyond the first array.
Expr flat_address(const Var &array, Exprs indices, Space space);
Expr symbol(std::string name, Type type = Type::I32);
Expr member(const Expr &record, std::string name, Type type);
Expr field(std::string name, const Expr &value);
/// Declares `var` as a constant at the end of `block`, and returns a use of it.
Expr declare(Block &block, const Var &var, const Expr &value);
/// `body` under `condition`, or as it is if that is null.
void add_if(Block &block, const Expr &condition, Block body, Block otherwise = {});
/// What follows `counter` in a loop up to `end`.
Expr next_value(const Var &counter, const Expr &end, int64_t step);
/// How many iterations a loop from 0 up to a constant takes. The constant may have a name.
std::optional<int64_t> fixed_rounds(const For &loop);
/// Calls `visitor` on `block` and on every block within it, outermost first.
void for_each_block(Block &block, const std::function<void(Block &)> &visitor);
/// Calls `visitor` on every loop in `block`, outermost first.
void for_each_loop(Block &block, const std::function<void(For &)> &visitor);
/// Replaces every expression that stands directly in a statement of `block`, at any depth.
void rewrite_expressions(Block &block, const Rewriter &rewriter);
/// Calls `visitor` on every expression that stands directly in a statement of `block`, at any
/// depth.
void visit_expressions(const Block &block, const std::function<void(const Expr &)> &visitor);
/// The same for every node of those expressions.
void visit_nodes(const Block &block, llvm::function_ref<void(const Expr &)> visitor);
/// Applies `rewriter` to every node of them, children first.
void rewrite_nodes(Block &block, llvm::function_ref<Expr(const Expr &)> rewriter);
/// The variables, arrays and pointers that they name.
std::set<Var> variables_in(const Block &block);

}  // namespace sluice
