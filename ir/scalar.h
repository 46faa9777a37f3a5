// Scalar values, and what each operation does to them. This file defines the language's arithmetic.
#pragma once

#include <cstdint>
#include <string>

#include "ir/op.h"
#include "ir/type.h"

namespace sluice {

/// A value whose type is known elsewhere. Floats use `real`; u64 keeps its bits in `integer`.
struct Scalar {
  int64_t integer = 0;
  double real = 0;
};

/// `value` wrapped or rounded to `type`.
Scalar scalar_from_integer(Type type, Int128 value);
/// `value` rounded to a float type, or truncated and saturated to an integer type.
Scalar scalar_from_real(Type type, double value);
inline Int128 integer_value(Type type, Scalar value) {
  return type == Type::U64 ? Int128{static_cast<uint64_t>(value.integer)} : Int128{value.integer};
}

/// Division that rounds down and its remainder. Both are 0 for a divisor of 0.
Int128 floor_div(Int128 a, Int128 b);
Int128 floor_mod(Int128 a, Int128 b);

/// Applies a scalar operation. `operand` is the type of the first argument.
Scalar apply(Op op, Type result, Type operand, const Scalar *args);
/// What a reduction gives for no points; for argmin and argmax, the value that any point beats.
Scalar identity_of(Reduction reduction, Type type);

Scalar load_scalar(Type type, const void *from);
void store_scalar(Type type, Scalar value, void *to);

std::string to_string(Int128 value);
/// The shortest text that reads back as the same value.
std::string to_string(Type type, Scalar value);

}  // namespace sluice
