#include "ir/op.h"

#include <array>

namespace sluice {

std::string_view name_of(Op op) {
  static constexpr auto names = std::to_array<std::string_view>({"constant",
                                                                 "variable",
                                                                 "read",
                                                                 "call",
                                                                 "extern",
                                                                 "let",
                                                                 "reduce",
                                                                 "cast",
                                                                 "sat",
                                                                 "?:",
                                                                 "&&",
                                                                 "||",
                                                                 "!",
                                                                 "==",
                                                                 "!=",
                                                                 "<",
                                                                 "<=",
                                                                 ">",
                                                                 ">=",
                                                                 "isnan",
                                                                 "-",
                                                                 "+",
                                                                 "-",
                                                                 "*",
                                                                 "/",
                                                                 "%",
                                                                 "<<",
                                                                 ">>",
                                                                 "&",
                                                                 "|",
                                                                 "^",
                                                                 "~",
                                                                 "min",
                                                                 "max",
                                                                 "abs",
                                                                 "absdiff",
                                                                 "popcount",
                                                                 "clz",
                                                                 "floor",
                                                                 "ceil",
                                                                 "round",
                                                                 "trunc",
                                                                 "sqrt",
                                                                 "rsqrt",
                                                                 "exp",
                                                                 "exp2",
                                                                 "log",
                                                                 "log2",
                                                                 "pow",
                                                                 "sin",
                                                                 "cos",
                                                                 "tan",
                                                                 "tanh",
                                                                 "atan2",
                                                                 "fma",
                                                                 "lerp",
                                                                 "clamp_index",
                                                                 "mirror_index",
                                                                 "reflect_index",
                                                                 "wrap_index",
                                                                 "inside",
                                                                 "store",
                                                                 "scatter",
                                                                 "load",
                                                                 "tuple",
                                                                 "previous",
                                                                 "accumulate",
                                                                 "procedure",
                                                                 "local",
                                                                 "loop",
                                                                 "sequence",
                                                                 "get",
                                                                 "set",
                                                                 "break",
                                                                 "return",
                                                                 "element",
                                                                 "address",
                                                                 "pointer_to",
                                                                 "pointee",
                                                                 "intrinsic",
                                                                 "symbol",
                                                                 "member",
                                                                 "field",
                                                                 "block_index",
                                                                 "thread_index"});
  static_assert(names.size() == static_cast<size_t>(Op::ThreadIndex) + 1);
  return names[static_cast<size_t>(op)];
}

std::string_view name_of(Reduction reduction) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"sum", "prod", "min", "max", "any", "all", "argmin", "argmax", "each"});
  return names[static_cast<size_t>(reduction)];
}

Op combiner_of(Reduction reduction) {
  static constexpr std::array ops{Op::Add, Op::Mul, Op::Min, Op::Max,
                                  Op::Or,  Op::And, Op::Lt,  Op::Gt};
  return ops[static_cast<size_t>(reduction)];
}

Op opposite_of(Op comparison) {
  static constexpr std::array opposites{Op::Ne, Op::Eq, Op::Ge, Op::Gt, Op::Le, Op::Lt};
  return opposites[static_cast<size_t>(comparison) - static_cast<size_t>(Op::Eq)];
}

int precedence_of(Op op) {
  switch (op) {
    case Op::Or: return 1;
    case Op::And: return 2;
    case Op::BitOr: return 3;
    case Op::BitXor: return 4;
    case Op::BitAnd: return 5;
    case Op::Eq:
    case Op::Ne: return 6;
    case Op::Lt:
    case Op::Le:
    case Op::Gt:
    case Op::Ge: return 7;
    case Op::Shl:
    case Op::Shr: return 8;
    case Op::Add:
    case Op::Sub: return 9;
    case Op::Mul:
    case Op::Div:
    case Op::Mod: return 10;
    default: return 0;
  }
}

}  // namespace sluice
