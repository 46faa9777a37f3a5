#include "ir/scalar.h"

#include <fmt/format.h>
#include <llvm/ADT/APFloat.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "ir/diagnostics/source.h"

namespace sluice {
namespace {

llvm::APFloat to_half(double value) {
  llvm::APFloat half(value);
  bool inexact = false;
  half.convert(llvm::APFloat::IEEEhalf(), llvm::APFloat::rmNearestTiesToEven, &inexact);
  return half;
}

Scalar truth(bool value) { return {.integer = value ? 1 : 0}; }

template <class Number>
bool compare(Op op, Number a, Number b) {
  switch (op) {
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Gt: return a > b;
    default: return a >= b;
  }
}

Int128 remap_index(Op op, Int128 index, Int128 extent) {
  if (op == Op::ClampIndex) return std::max<Int128>(std::min(index, extent - 1), 0);
  if (op == Op::WrapIndex) return floor_mod(index, extent);
  const Int128 period = op == Op::MirrorIndex ? 2 * extent - 2 : 2 * extent;
  const Int128 phase = floor_mod(index, period);
  if (phase < extent) return phase;
  return op == Op::MirrorIndex ? period - phase : period - 1 - phase;
}

Int128 apply_to_integers(Op op, Type type, const Scalar *args) {
  const auto arg = [&](int i) { return integer_value(type, args[i]); };
  const auto bits = [&](int i) { return static_cast<uint64_t>(args[i].integer); };
  const auto count = [&] { return static_cast<int>(args[1].integer & (bits_of(type) - 1)); };
  const auto leading = [&] { return bits(0) << (64 - bits_of(type)); };
  switch (op) {
    case Op::Neg: return -arg(0);
    case Op::Add: return arg(0) + arg(1);
    case Op::Sub: return arg(0) - arg(1);
    case Op::Mul: return static_cast<int64_t>(bits(0) * bits(1));
    case Op::Div: return floor_div(arg(0), arg(1));
    case Op::Mod: return floor_mod(arg(0), arg(1));
    case Op::Shl: return bits(0) << count();
    case Op::Shr: return arg(0) >> count();
    case Op::And:
    case Op::BitAnd: return arg(0) & arg(1);
    case Op::Or:
    case Op::BitOr: return arg(0) | arg(1);
    case Op::BitXor: return arg(0) ^ arg(1);
    case Op::BitNot: return ~arg(0);
    case Op::Not: return 1 - arg(0);
    case Op::Min: return std::min(arg(0), arg(1));
    case Op::Max: return std::max(arg(0), arg(1));
    case Op::Abs: return arg(0) < 0 ? -arg(0) : arg(0);
    case Op::AbsDiff: return std::max(arg(0), arg(1)) - std::min(arg(0), arg(1));
    case Op::Popcount: return std::popcount(leading());
    case Op::Clz: return std::min(std::countl_zero(leading()), bits_of(type));
    case Op::Inside: return arg(0) >= 0 && arg(0) < arg(1) ? 1 : 0;
    default:
      if (is_index_remap(op)) return remap_index(op, arg(0), arg(1));
      throw InternalError(fmt::format("{} does not take integers", name_of(op)));
  }
}

// Rounding these doubles to f32 gives the correctly rounded result for + - * / and sqrt.
double apply_to_reals(Op op, Type type, const Scalar *args) {
  const double a = args[0].real;
  const auto rounded = [&](double value) { return scalar_from_real(type, value).real; };
  switch (op) {
    case Op::Neg: return -a;
    case Op::Add: return a + args[1].real;
    case Op::Sub: return a - args[1].real;
    case Op::Mul: return a * args[1].real;
    case Op::Div: return a / args[1].real;
    case Op::Min: return std::isnan(a) || args[1].real < a ? args[1].real : a;
    case Op::Max: return std::isnan(a) || args[1].real > a ? args[1].real : a;
    case Op::Abs: return std::fabs(a);
    case Op::AbsDiff: return std::fabs(a - args[1].real);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Rsqrt: return 1 / std::sqrt(a);
    case Op::Exp: return std::exp(a);
    case Op::Exp2: return std::exp2(a);
    case Op::Log: return std::log(a);
    case Op::Log2: return std::log2(a);
    case Op::Pow: return std::pow(a, args[1].real);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tan: return std::tan(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Atan2: return std::atan2(a, args[1].real);
    case Op::Lerp: return a + rounded(args[2].real * rounded(args[1].real - a));
    case Op::Fma:
      if (type == Type::F64) return std::fma(a, args[1].real, args[2].real);
      return std::fma(static_cast<float>(a), static_cast<float>(args[1].real),
                      static_cast<float>(args[2].real));
    default: throw InternalError(fmt::format("{} does not take floats", name_of(op)));
  }
}

}  // namespace

Scalar scalar_from_integer(Type type, Int128 value) {
  switch (type) {
    case Type::Bool: return truth(value != 0);
    case Type::U8: return {.integer = static_cast<uint8_t>(value)};
    case Type::I8: return {.integer = static_cast<int8_t>(value)};
    case Type::U16: return {.integer = static_cast<uint16_t>(value)};
    case Type::I16: return {.integer = static_cast<int16_t>(value)};
    case Type::U32: return {.integer = static_cast<uint32_t>(value)};
    case Type::I32: return {.integer = static_cast<int32_t>(value)};
    case Type::F32:
      return {.real = static_cast<float>(value)};  // Through double would round twice.
    case Type::F16:
    case Type::F64: return scalar_from_real(type, static_cast<double>(value));
    default: return {.integer = static_cast<int64_t>(value)};
  }
}

Scalar scalar_from_real(Type type, double value) {
  switch (type) {
    case Type::Bool: return truth(value != 0);
    case Type::F16: return {.real = to_half(value).convertToDouble()};
    case Type::F32: return {.real = static_cast<float>(value)};
    case Type::F64: return {.real = value};
    default: {
      if (std::isnan(value)) return {};
      const auto whole = static_cast<Int128>(std::clamp(value, -0x1p100, 0x1p100));
      return scalar_from_integer(type,
                                 std::clamp(whole, lowest_integer(type), highest_integer(type)));
    }
  }
}

Int128 floor_div(Int128 a, Int128 b) { return b == 0 ? 0 : (a - floor_mod(a, b)) / b; }

Int128 floor_mod(Int128 a, Int128 b) {
  if (b == 0) return 0;
  const Int128 rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Scalar apply(Op op, Type result, Type operand, const Scalar *args) {
  if (op == Op::Select) return args[0].integer != 0 ? args[1] : args[2];
  if (is_float(operand)) {
    if (op == Op::Cast || op == Op::SatCast) return scalar_from_real(result, args[0].real);
    if (op == Op::IsNan) return truth(std::isnan(args[0].real));
    if (is_comparison(op)) return truth(compare(op, args[0].real, args[1].real));
    return scalar_from_real(result, apply_to_reals(op, operand, args));
  }
  const Int128 a = integer_value(operand, args[0]);
  if (op == Op::Cast) return scalar_from_integer(result, a);
  if (op == Op::SatCast) {
    return scalar_from_integer(result,
                               std::clamp(a, lowest_integer(result), highest_integer(result)));
  }
  if (is_comparison(op)) return truth(compare(op, a, integer_value(operand, args[1])));
  return scalar_from_integer(result, apply_to_integers(op, operand, args));
}

Scalar identity_of(Reduction reduction, Type type) {
  switch (reduction) {
    case Reduction::Sum:
    case Reduction::Any: return scalar_from_integer(type, 0);
    case Reduction::Prod:
    case Reduction::All: return scalar_from_integer(type, 1);
    case Reduction::Min:
    case Reduction::ArgMin: return scalar_from_real(type, is_float(type) ? NAN : INFINITY);
    default: return scalar_from_real(type, is_float(type) ? NAN : -HUGE_VAL);
  }
}

// These two rely on a little-endian host, as every target is.
Scalar load_scalar(Type type, const void *from) {
  uint64_t bits = 0;
  std::memcpy(&bits, from, static_cast<size_t>(bytes_of(type)));
  switch (type) {
    case Type::F16:
      return {
          .real =
              llvm::APFloat(llvm::APFloat::IEEEhalf(), llvm::APInt(16, bits)).convertToDouble()};
    case Type::F32: return {.real = std::bit_cast<float>(static_cast<uint32_t>(bits))};
    case Type::F64: return {.real = std::bit_cast<double>(bits)};
    default: return scalar_from_integer(type, bits);
  }
}

void store_scalar(Type type, Scalar value, void *to) {
  auto bits = static_cast<uint64_t>(value.integer);
  if (type == Type::F16) bits = to_half(value.real).bitcastToAPInt().getZExtValue();
  if (type == Type::F32) bits = std::bit_cast<uint32_t>(static_cast<float>(value.real));
  if (type == Type::F64) bits = std::bit_cast<uint64_t>(value.real);
  std::memcpy(to, &bits, static_cast<size_t>(bytes_of(type)));
}

std::string to_string(Int128 value) { return fmt::to_string(value); }

std::string to_string(Type type, Scalar value) {
  if (type == Type::Bool) return value.integer != 0 ? "true" : "false";
  if (!is_float(type)) return to_string(integer_value(type, value));
  const std::string text = type == Type::F64 ? fmt::to_string(value.real)
                                             : fmt::to_string(static_cast<float>(value.real));
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace sluice
