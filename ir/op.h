// Every operation an expression can apply. Each has one meaning at every level of the IR.
#pragma once

#include <cstdint>
#include <string_view>

namespace sluice {

enum class Op : uint8_t {
  Constant,
  Variable,
  Read,    ///< array[args]. The array's border applies.
  Call,    ///< function(args).
  Extern,  ///< name(args), an imported C function with no side effects.
  Let,     ///< vars[0] = args[0] within args[1].
  Reduce,  ///< args holds start, end and step for each of vars, then the body.

  // Operations on scalars. Operands have one type, except for a shift's count and a Select's test.
  Cast,
  SatCast,
  Select,
  And,
  Or,
  Not,
  Eq,
  Ne,
  Lt,
  Le,
  Gt,
  Ge,
  IsNan,
  Neg,
  Add,
  Sub,
  Mul,
  Div,
  Mod,
  Shl,
  Shr,
  BitAnd,
  BitOr,
  BitXor,
  BitNot,
  Min,
  Max,
  Abs,
  AbsDiff,
  Popcount,
  Clz,
  Floor,
  Ceil,
  Round,
  Trunc,
  Sqrt,
  Rsqrt,
  Exp,
  Exp2,
  Log,
  Log2,
  Pow,
  Sin,
  Cos,
  Tan,
  Tanh,
  Atan2,
  Fma,
  Lerp,

  // Borders made explicit. Each takes an index and an extent.
  ClampIndex,
  MirrorIndex,
  ReflectIndex,
  WrapIndex,
  Inside,

  // In updates. args holds the indices of an element of the updated array, then a value.
  Store,    ///< The indices are in range.
  Scatter,  ///< Combines as `reduction` does, or stores. Out of range, it does nothing.

  Load,   ///< array[args], with no border: the indices are in range. In plans, from memory.
  Tuple,  ///< The values of a step that has several outputs.
  /// What a recurrence stored into `array` n iterations ago. args[1] is a Tuple of the n values
  /// from before its first iteration, latest first, and is guarded by args[0], which is true.
  Previous,
  /// The f32 total args[0] plus the term args[1], with what the addition loses made up for.
  Accumulate,

  // The statements of a `fn`. ir/procedures/procedure.h builds and describes them.
  Procedure,
  Local,
  Loop,
  Sequence,
  Get,
  Set,
  Break,
  Return,

  // In kernels.
  Element,    ///< vars[0][args].
  Address,    ///< &vars[0][args].
  PointerTo,  ///< &args[0], a variable.
  Pointee,    ///< *args[0].
  Intrinsic,  ///< name(args), a function of the target or of its runtime header.
  Symbol,     ///< name, a constant of a header. In a program, `value` is what it was then.
  Member,     ///< args[0].name.
  Field,      ///< .name = args[0], in the Tuple that initialises a struct.
  BlockIndex,
  ThreadIndex,
};

/// Each only visits its points, for the sake of the stores in its body.
enum class Reduction : uint8_t { Sum, Prod, Min, Max, Any, All, ArgMin, ArgMax, Each };

std::string_view name_of(Op op);
std::string_view name_of(Reduction reduction);
/// The operation that folds one more point into a reduction, or picks it for argmin and argmax.
Op combiner_of(Reduction reduction);
/// The comparison of integers that holds when this one does not.
Op opposite_of(Op comparison);
/// How tightly C binds the operator, from 1 for `||` up; 0 if `op` is not an infix operator.
int precedence_of(Op op);

inline bool is_scalar_operation(Op op) { return op >= Op::Cast && op <= Op::Inside; }
/// Whether its variables are new, and known only within it.
inline bool binds_variables(Op op) {
  return op == Op::Let || op == Op::Reduce || (op >= Op::Procedure && op <= Op::Loop);
}
inline bool is_comparison(Op op) { return op >= Op::Eq && op <= Op::Ge; }
inline bool is_transcendental(Op op) { return op >= Op::Sqrt && op <= Op::Atan2; }
/// Whether its first operand decides if the others matter.
inline bool is_choice(Op op) { return op == Op::Select || op == Op::And || op == Op::Or; }
inline bool is_index_remap(Op op) { return op >= Op::ClampIndex && op <= Op::WrapIndex; }
inline bool yields_bool(Op op) { return (op >= Op::And && op <= Op::IsNan) || op == Op::Inside; }
inline bool finds_position(Reduction reduction) {
  return reduction == Reduction::ArgMin || reduction == Reduction::ArgMax;
}

}  // namespace sluice
