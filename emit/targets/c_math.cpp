// Each body only chooses among finished values, and reads no table. No test joins two comparisons,
// which after a clamp GCC cannot vectorise for AVX-512. The polynomials were fitted for
// the least worst relative error. tests/callers/math_errors.c measures the whole functions.
#include "emit/targets/c_math.h"

#include <fmt/format.h>

#include <array>

#include "emit/helpers.h"

namespace sluice {
namespace {

/// `split` gives `n`, `exponents` and `r`, for a result of 2^n e^r.
std::string exponential(std::string_view split) {
  return fmt::format(R"({}
const float square = r * r;
const float tail = 0.0418901232f + r * 0.00831252458f;
const float near_one = 1.0f + r + square * (0.499992317f + r * 0.166671145f + square * tail);
// Two factors reach subnormals and infinity, which one could not.
const uint32_t half = exponents >> 1;
return near_one * sl_float_of(half << 23) * sl_float_of((exponents - half) << 23);)",
                     split);
}

constexpr std::string_view split_for_exp = R"(
const float raised = -104.0f > a ? -104.0f : a;
const float x = 89.0f < raised ? 89.0f : raised;
// x = n ln 2 + r. The addition leaves n + 2 * 127, rounded, in the low bits.
const float shifted = x * 1.44269502f + (0x1.8p23f + 254.0f);
const uint32_t exponents = sl_bits_of(shifted);
const float n = (float)(int32_t)(exponents - 0x4B4000FEu);
const float r = x - n * 0.693145752f - n * 1.42860677e-6f;)";

constexpr std::string_view split_for_exp2 = R"(
const float raised = -151.0f > a ? -151.0f : a;
const float x = 129.0f < raised ? 129.0f : raised;
// x = n + r / ln 2. The addition leaves n + 2 * 127, rounded, in the low bits.
const uint32_t exponents = sl_bits_of(x + (0x1.8p23f + 254.0f));
const float n = (float)(int32_t)(exponents - 0x4B4000FEu);
const float r = (x - n) * 0.693147182f;)";

/// In `result`, the natural logarithm of m is `f - s * (f - tail)`.
std::string logarithm(std::string_view result) {
  return fmt::format(R"(
const bool is_tiny = a < 0x1p-126f;
// a = 2^n m, with m from sqrt(1/2) up to sqrt(2).
const uint32_t bits = sl_bits_of(a * (is_tiny ? 0x1p23f : 1.0f)) - 0x3F3504F3u;
const float n = (float)(((int32_t)bits >> 23) - (is_tiny ? 23 : 0));
const float f = sl_float_of((bits & 0x7FFFFFu) + 0x3F3504F3u) - 1.0f;
const float s = f / (2.0f + f);
const float z = s * s;
const float tail = z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9))));
const float result = {};
const float special = a == 0 ? -INFINITY : a > 0 ? a : NAN;
// Only for a positive, finite a.
return sl_bits_of(a) - 1u < 0x7F7FFFFFu ? result : special;)",
                     result);
}

constexpr std::string_view tanh_body = R"(
const float size = fabsf(a);
const float x = 2.0f * (10.0f < size ? 10.0f : size);
// x = n ln 2 + r. The addition leaves n + 127, rounded, in the low bits.
const uint32_t exponent = sl_bits_of(x * 1.44269502f + (0x1.8p23f + 127.0f));
const float n = (float)(int32_t)(exponent - 0x4B40007Fu);
const float r = x - n * 0.693145752f - n * 1.42860677e-6f;
const float tail = 0.0416671998f + r * (0.00836651901f + r * 0.00138825216f);
const float near_zero = r + r * r * (0.499999982f + r * (0.166665436f + r * tail));
// This is e^x - 1, with no digits lost where x is small.
const float scale = sl_float_of(exponent << 23);
const float grown = scale * near_zero + (scale - 1.0f);
return copysignf(grown / (grown + 2.0f), a);)";

constexpr std::string_view pow_in_doubles = R"(
const float size = fabsf(a);
const bool is_tiny = size < 0x1p-126f;
// size = 2^n m, with m from sqrt(1/2) up to sqrt(2).
const uint32_t bits = sl_bits_of(size * (is_tiny ? 0x1p23f : 1.0f)) - 0x3F3504F3u;
const float n = (float)(((int32_t)bits >> 23) - (is_tiny ? 23 : 0));
const double m = (double)sl_float_of((bits & 0x7FFFFFu) + 0x3F3504F3u);
const float finite_n = size < INFINITY ? n : size;
const float any_n = size == 0 ? -INFINITY : finite_n;
// The power is 2^y. In floats, a large y would have too few digits after the point.
const double s = (m - 1) / (m + 1);
const double z = s * s;
const double log_tail = 0.577083583967 + z * (0.411672768692 + z * 0.340729288692);
const double log_m = s * (2.88539008179 + z * 0.961796673349 + z * z * log_tail);
const float any_b = size == 1 ? 0.0f : b;
const double y = (double)any_b * ((double)any_n + log_m);
const double limited = fabs(y) > 160 ? copysign(160, y) : y;
const double r = limited - rint(limited);
// The addition leaves a double's exponent in the low bits.
union { double value; uint64_t bits; } scale = {rint(limited) + (0x1.8p52 + 1023)};
scale.bits <<= 52;
const double r_squared = r * r;
const double tail = 0.00961843736 + r * 0.00133988744 + r_squared * 0.000153533618;
const double curve = 0.240226479136 + r * 0.0555033247 + r_squared * tail;
const double near_one = 1 + r * 0.693147202855 + r_squared * curve;
const float magnitude = (float)(near_one * scale.value);
// A negative base needs a whole exponent, and an odd one keeps its sign. From 2^24, all are even.
const float small_b = sl_float_of(sl_bits_of(b) & (fabsf(b) < 0x1p24f ? ~0u : 0u));
const int32_t whole_b = (int32_t)small_b;
const uint32_t odd = (float)whole_b == small_b ? (uint32_t)whole_b << 31 : 0u;
const uint32_t fraction = (float)whole_b == small_b ? 0u : 0x7FC00000u;
const uint32_t if_negative = b == b ? fraction : 0x7FC00000u;
const uint32_t not_a_number = sl_bits_of(a) - 0x80000001u < 0x7F7FFFFFu ? if_negative : 0u;
const float power = sl_float_of(sl_bits_of(magnitude) | (sl_bits_of(a) & odd) | not_a_number);
const float result = b == 0 ? 1.0f : power;
// If b is the constant 2, only this product is left.
const float square = a * a;
return b == 2 ? square : result;)";

/// A sine or a cosine is ±sin(pi r), where r is the distance in half turns to its nearest zero.
/// `nearest_zero` gives `n` and `r`. Its sum is rounded, so r may reach 0.57.
std::string wave_in_doubles(std::string_view nearest_zero) {
  return fmt::format(R"(
// 1 / pi in three parts, less the digits that add only whole turns at this size.
// The first two have 29 bits, so that their products are exact.
const double x = (double)a;
double first = 0x1.d5f47d4p-79, second = 0x1.a6ee06dp-108, third = 0x1.6295993c43904p-137;
if (fabs(x) < 0x1p102) first = 0x1.529fc27p-53, second = 0x1.5f47d4cp-83, third = 0x1.377036d8a5665p-111;
if (fabs(x) < 0x1p76) first = 0x1.b939105p-27, second = 0x1.29fc274p-57, third = 0x1.7d1f534ddc0dbp-85;
if (fabs(x) < 0x1p50) first = 0x1.45f306cp-2, second = 0x1.c9c882ap-30, third = 0x1.4fe13abe8fa9ap-60;
const double high = x * first, middle = x * second, low = x * third;
{}
const double z = r * r;
const double tail = 2.550161704645 - z * 0.5992351911099 + z * z * (0.0819772357856 - z * 0.006918127928584);
union {{ double value; uint64_t bits; }} result, shifted;
result.value = r * (3.14159265325 - z * 5.167712710955 + z * z * tail);
// An odd n changes the sign.
shifted.value = n + 0x1.8p52;
result.bits ^= shifted.bits << 63;
return (float)result.value;)",
                     nearest_zero);
}

constexpr std::string_view zero_of_sin =
    R"(// a = pi (n + r). Adding 0 leaves the sign of a zero to r.
const double n = rint(high + middle) + 0.0;
const double r = high - n + middle + low;)";

constexpr std::string_view zero_of_cos = R"(// a = pi (n + 1/2 - r).
const double n = rint(high + middle - 0.5);
const double r = n + 0.5 - high - middle - low;)";

constexpr std::string_view atan2_body = R"(
const float up = fabsf(a), across = fabsf(b);
const float less = up < across ? up : across;
const float more = up < across ? across : up;
// Two zeros have the slope 0, and two infinities 1.
const float tie = more == 0 ? 0.0f : 1.0f;
const float ratio = less / more;
const float t = less == more ? tie : ratio;
const float z = t * t;
const float head = -0.333331525f + z * (0.199937731f + z * (-0.142110556f + z * 0.106660038f));
const float tail = -0.0755221173f + z * (0.0432118252f + z * (-0.0163679048f + z * 0.00292068603f));
const float low = t + t * z * (head + z * z * (z * z) * tail);
const float quarter = up > across ? 1.57079637f - low : low;
const float half = (int32_t)sl_bits_of(b) < 0 ? 3.14159274f - quarter : quarter;
return copysignf(half, a);)";

/// Processors have vectors for dividing doubles, and none for integers. The half that is added
/// keeps the quotient clear of whole numbers, so that no rounding or flag changes its floor.
std::string through_doubles(std::string_view result) {
  return fmt::format(R"(
const $T divisor = b == 0 ? 1 : b;
const double exact = ((double)a + (divisor > 0 ? 0.5 : -0.5)) / (double)divisor;
// Only the least integer over -1 is out of range, and wraps.
const double held = exact < (double)$HI + 1 ? exact : (double)$LO + 0.5;
const $T quotient = ($T)held - (held < 0 ? 1 : 0);
return b == 0 ? 0 : {};)",
                     result);
}

bool long_words(Type operand, Type /*result*/) { return bytes_of(operand) == 8; }

/// GCC would narrow the operand to 16 bits, and only then look for an instruction.
std::string shift_in_words(std::string_view shift) {
  return fmt::format(R"(
#if defined(__AVX2__) && !defined(__AVX512BW__) && !defined(__clang__)
return a * 32768 {0} count >> 15;
#else
return a {0} count;
#endif
)",
                     shift);
}

/// Leaves in `bits` how many it had set. GCC would take the usual product for its built-in.
std::string count_of_bits(int width) {
  const auto mask = [&](char digit) {
    return "0x" + std::string(static_cast<size_t>(width / 4), digit) + "u";
  };
  return fmt::format(R"(bits -= (bits >> 1) & {0};
bits = (bits & {1}) + ((bits >> 2) & {1});
bits = (bits + (bits >> 4)) & {2};
bits += bits >> 8;
bits += bits >> 16;{3}
bits &= 127;)",
                     mask('5'), mask('3'), width == 64 ? "0x0F0F0F0F0F0F0F0Fu" : "0x0F0F0F0Fu",
                     width == 64 ? "\nbits += bits >> 32;" : "");
}

std::string popcount_of(int width) {
  return fmt::format(R"(
#if defined(__clang__) || defined(__AVX512VPOPCNTDQ__)
return ($T)__builtin_popcount{}(($U)a);
#else
$U bits = ($U)a;
{}
return ($T)bits;
#endif
)",
                     width == 64 ? "ll" : "", count_of_bits(width));
}

std::string clz_of(int width) {
  std::string smear;
  for (int shift = 1; shift < width; shift *= 2)
    smear += fmt::format("bits |= bits >> {};\n", shift);
  return fmt::format(R"(
#if defined(__clang__) || defined(__AVX512CD__){0}
return ($T)(__builtin_clz{2}(($U)a | 1) + (a == 0));
#else
$U bits = ($U)a;
{3}{4}
return {1} - ($T)bits;
#endif
)",
                     width == 32 ? " || defined(__ARM_NEON)" : "", width, width == 64 ? "ll" : "",
                     smear, count_of_bits(width));
}

std::string or_library(std::string_view body, std::string_view call) {
  return fmt::format(R"(
#if defined(__SSE2__) && !defined(__AVX2__)
// In vectors this narrow, the library is as quick.
return {};
#endif{})",
                     call, body);
}

}  // namespace

void write_out_math(Dialect &dialect) {
  static const std::string exp_body = exponential(split_for_exp);
  static const std::string exp2_body = exponential(split_for_exp2);
  static const std::string log_body =
      logarithm("n * 0.693145752f + (f - s * (f - tail) + n * 1.42860677e-6f)");
  static const std::string log2_body = logarithm("n + (f - s * (f - tail)) * 1.44269502f");
  static const std::string pow_body = or_library(pow_in_doubles, "powf(a, b)");
  static const std::string sin_body = or_library(wave_in_doubles(zero_of_sin), "sinf(a)");
  static const std::string cos_body = or_library(wave_in_doubles(zero_of_cos), "cosf(a)");
  static const std::string div_body = through_doubles("quotient");
  static const std::string mod_body = through_doubles("($T)(($U)a - ($U)quotient * ($U)b)");
  static const std::string shl_body = shift_in_words("<<");
  static const std::string shr_body = shift_in_words(">>");
  static const std::array popcount_bodies{popcount_of(32), popcount_of(64)};
  static const std::array clz_bodies{clz_of(32), clz_of(64)};
  constexpr std::string_view of_shorts =
      "For 16 bits, which AVX2 shifts lane by lane only within 32.";
  constexpr std::string_view of_bits =
      "GCC vectorises its built-in only where one instruction does it.";
  dialect.helpers = {
      {"vector_shl", words, of_shorts, "a,count", shl_body},
      {"vector_shr", words, of_shorts, "a,count", shr_body},
      {"vector_popcount", words, of_bits, "a", popcount_bodies[0]},
      {"vector_popcount", long_words, of_bits, "a", popcount_bodies[1]},
      {"vector_clz", words, of_bits, "a", clz_bodies[0]},
      {"vector_clz", long_words, of_bits, "a", clz_bodies[1]},
      {"vector_div", words,
       "Rounds down, and gives 0 for a divisor of 0. Unlike /, it can be vectorised.", "a,b",
       div_body},
      {"vector_mod", words,
       "Takes the divisor's sign, and gives 0 for a divisor of 0. Unlike %, it can be vectorised.",
       "a,b", mod_body},
      {"atan2", singles, "Within 3 ulp. Unlike atan2f, it can be vectorised.", "a,b", atan2_body},
      {"exp", singles, "Within 3 ulp. Unlike expf, it can be vectorised.", "a", exp_body},
      {"log", singles, "Within 2 ulp. Unlike logf, it can be vectorised.", "a", log_body},
      {"exp2", singles, "Within 3 ulp. Unlike exp2f, it can be vectorised.", "a", exp2_body},
      {"log2", singles, "Within 3 ulp. Unlike log2f, it can be vectorised.", "a", log2_body},
      {"pow", singles, "Within 1 ulp. Unlike powf, it can be vectorised.", "a,b", pow_body},
      {"sin", singles, "Within 1 ulp. Unlike sinf, it can be vectorised.", "a", sin_body},
      {"cos", singles, "Within 1 ulp. Unlike cosf, it can be vectorised.", "a", cos_body},
      {"tanh", singles, "Within 3 ulp. Unlike tanhf, it can be vectorised.", "a", tanh_body},
  };
  for (const Helper &helper : dialect.helpers)
    dialect.functions.erase(fmt::format("{}:f32", helper.operation));
}

}  // namespace sluice
