// How a dialect of C spells things.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "ir/op.h"
#include "ir/type.h"

namespace sluice {

/// A small function that a generated file defines if it uses it.
struct Helper {
  /// The operation that it computes.
  std::string_view operation;
  bool (*accepts)(Type operand, Type result);
  std::string_view comment;
  std::string_view parameters;
  /// $T is the result's type, $A the operands' and $U its unsigned form. $LO and $HI are the
  /// result's limits.
  std::string_view body;
};

class Helpers;
struct Move;

struct MoveText {
  const Move &move;
  /// The destination and the source, and then the count and the stride as far as it has them.
  std::string arguments;
};

struct Dialect {
  /// In the order of Type.
  std::vector<std::string_view> types;
  /// Formats for 64-bit literals.
  std::string_view i64_literal = "INT64_C({})";
  std::string_view u64_literal = "UINT64_C({})";
  /// What goes before _MIN and _MAX for u32, i32, u64 and i64.
  std::array<std::string_view, 4> limits = {"UINT32", "INT32", "UINT64", "INT64"};
  std::string_view nan = "NAN";
  std::string_view restrict = "restrict";
  std::string_view global_space;
  std::string_view shared_space;
  /// After `shared_space`, for an array that vectors are loaded from.
  std::string_view aligned;
  /// For a pointer into shared memory.
  std::string_view shared_pointer_space;
  std::string_view table_qualifiers = "static const";
  std::string_view function_qualifiers = "static inline";
  /// A subroutine is always inlined, so that it costs no more than its copies would.
  std::string_view subroutine_qualifiers = "static SL_ALWAYS_INLINE";
  /// For one whose loops need all of the registers, if that differs.
  std::string_view apart_qualifiers;
  std::string_view vectorize;
  std::string_view unroll;
  std::string_view keep_rolled;
  std::string_view in_order;
  std::string_view exclusive;
  std::string_view looks_up;
  /// In place of `vectorize`, for a loop that may stay scalar.
  std::string_view independent;
  std::string_view barrier;
  /// One that covers global memory too.
  std::string_view global_barrier;
  std::string_view block_index;
  std::string_view thread_index;
  /// Formats for calls, by "operation:operand type" or "operation:operand type:result type".
  std::map<std::string, std::string> functions;
  /// These come before the portable ones.
  std::vector<Helper> helpers;
  /// Intrinsics that are plain operators here.
  std::map<std::string, Op> operators;
  bool has_long_long = true;
  /// Set for a device that cannot include C headers, so that imported functions are carried to it.
  /// Gives what goes before the arguments in a call of a function of C's library.
  std::string (*library_function)(const std::string &name) = nullptr;

  std::string (*move)(const Dialect &dialect, const MoveText &text, Helpers &helpers) = nullptr;

  [[nodiscard]] std::string type(Type which) const {
    return std::string(types[static_cast<size_t>(which)]);
  }
};

/// C11, for the `c` and `hvx` targets and for all host code.
Dialect c_dialect();

/// Adds the functions of <math.h>, which end in `float_suffix` for f32.
void add_math_functions(Dialect &dialect, std::string_view float_suffix);

}  // namespace sluice
