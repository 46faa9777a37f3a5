#include "ir/type.h"

#include <array>

namespace sluice {
namespace {

struct TypeInfo {
  std::string_view name;
  int bytes;
  int digits;  // Binary digits of magnitude that the type holds exactly.
};

constexpr auto type_table = std::to_array<TypeInfo>({
    {"bool", 1, 1},
    {"u8", 1, 8},
    {"i8", 1, 7},
    {"u16", 2, 16},
    {"i16", 2, 15},
    {"u32", 4, 32},
    {"i32", 4, 31},
    {"u64", 8, 64},
    {"i64", 8, 63},
    {"f16", 2, 11},
    {"f32", 4, 24},
    {"f64", 8, 53},
    {"vector", 128, 0},
    {"vector_pair", 256, 0},
    {"vector_mask", 16, 0},
    {"pointer", 0, 0},
    {"void", 0, 0},
});

const TypeInfo &info(Type type) { return type_table[static_cast<size_t>(type)]; }

}  // namespace

std::string_view name_of(Type type) { return info(type).name; }

int bytes_of(Type type) { return info(type).bytes; }

std::optional<Type> scalar_type_named(std::string_view name) {
  for (size_t i = 0; i <= static_cast<size_t>(Type::F64); i++) {
    if (type_table[i].name == name) return static_cast<Type>(i);
  }
  return std::nullopt;
}

Type integer_type(int bytes, bool is_signed) {
  switch (bytes) {
    case 1: return is_signed ? Type::I8 : Type::U8;
    case 2: return is_signed ? Type::I16 : Type::U16;
    case 4: return is_signed ? Type::I32 : Type::U32;
    default: return is_signed ? Type::I64 : Type::U64;
  }
}

Type promoted(Type type) {
  if (type == Type::F16) return Type::F32;
  return is_integer(type) && bytes_of(type) < 4 ? Type::I32 : type;
}

Int128 lowest_integer(Type type) {
  return is_signed_integer(type) ? -highest_integer(type) - 1 : 0;
}

Int128 highest_integer(Type type) { return (Int128{1} << info(type).digits) - 1; }

bool holds_all(Type to, Type from) {
  if (to == from) return true;
  if (to == Type::Bool || from == Type::Bool) return false;
  if (is_integer(to) && (is_float(from) || lowest_integer(to) > lowest_integer(from))) return false;
  return info(to).digits >= info(from).digits;
}

}  // namespace sluice
