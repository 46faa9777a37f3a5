// The types of values.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sluice {

enum class Type : uint8_t {
  Bool,
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  U64,
  I64,
  F16,
  F32,
  F64,
  // Only kernels have these.
  Vector,      ///< One vector register. Its instructions say what the lanes are.
  VectorPair,  ///< Two vector registers.
  VectorMask,  ///< A bit for each byte of a vector.
  Pointer,
  Void,
};

/// Wide enough for any value of any integer type, and for exact arithmetic on literals.
__extension__ using Int128 = __int128;

/// The type as a .pipe file spells it.
std::string_view name_of(Type type);
std::optional<Type> scalar_type_named(std::string_view name);
int bytes_of(Type type);

inline int bits_of(Type type) { return 8 * bytes_of(type); }
inline bool is_float(Type type) { return type >= Type::F16 && type <= Type::F64; }
inline bool is_integer(Type type) { return type >= Type::U8 && type <= Type::I64; }
inline bool is_signed_integer(Type type) {
  return type == Type::I8 || type == Type::I16 || type == Type::I32 || type == Type::I64;
}

Type integer_type(int bytes, bool is_signed);
/// The type that arithmetic on `type` is done in.
Type promoted(Type type);
Int128 lowest_integer(Type type);
Int128 highest_integer(Type type);
/// Whether every value of `from` is also a value of `to`.
bool holds_all(Type to, Type from);

}  // namespace sluice
