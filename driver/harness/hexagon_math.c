// A small <math.h> for runs under QEMU; a real program links the SDK's. Floats go through double.
// The double pow has about 13 digits.
#include <stdbool.h>
#include <stdint.h>

double sqrt(double a);

static const double pi = 3.14159265358979323846;
static const double log2_e = 1.44269504088896340736;
// ln 2 in two parts. The first has few enough bits that its multiples are exact.
static const double ln2_high = 0x1.62e42feep-1;
static const double ln2_low = 0x1.a39ef35793c76p-33;

static double absolute(double a) { return __builtin_fabs(a); }
static double with_sign(double a, double sign) { return __builtin_copysign(a, sign); }

double rint(double a) {
  return absolute(a) < 0x1p52 ? with_sign(absolute(a) + 0x1p52 - 0x1p52, a) : a;
}
double floor(double a) { return rint(a) > a ? rint(a) - 1 : rint(a); }
double ceil(double a) { return -floor(-a); }
double trunc(double a) { return with_sign(floor(absolute(a)), a); }

static double power_of_two(int exponent) {
  const union {
    uint64_t bits;
    double real;
  } power = {(uint64_t)(exponent + 1023) << 52};
  return power.real;
}

/// e^a - 1, for a small `a`.
static double exp_minus_one(double a) {
  double sum = 0;
  for (int n = 18; n > 0; n--) sum = a * (1 + sum) / n;
  return sum;
}

/// e^rest * 2^whole.
static double scaled_exp(double rest, double whole) {
  if (whole != whole || whole > 1100) return whole + __builtin_inf();
  if (whole < -1100) return 0;
  const int half = (int)whole / 2;
  return (1 + exp_minus_one(rest)) * power_of_two(half) * power_of_two((int)whole - half);
}

double exp2(double a) { return scaled_exp((a - rint(a)) * (ln2_high + ln2_low), rint(a)); }

double exp(double a) {
  const double whole = rint(a * log2_e);
  return scaled_exp(a - whole * ln2_high - whole * ln2_low, whole);
}

/// a + sign * a^3 / 3 + a^5 / 5 + ...: atanh for a sign of 1, and atan for -1.
static double odd_series(double a, double sign) {
  double sum = 0;
  for (int n = 27; n > 1; n -= 2) sum = sign * a * a * (1.0 / n + sum);
  return a + a * sum;
}

/// The natural logarithm of what is left once a power of two, `whole`, is taken out.
static double split_log(double a, int *whole) {
  *whole = 0;
  if (a == 0) return -__builtin_inf();
  if (!(a > 0) || a - a != 0) return a > 0 ? a : __builtin_nan("");
  for (int step = 512; step > 0; step /= 2) {
    for (; a >= 1.4142 * power_of_two(step - 1); *whole += step) a *= power_of_two(-step);
    for (; a < 1.4142 * power_of_two(-step); *whole -= step) a *= power_of_two(step);
  }
  return 2 * odd_series((a - 1) / (a + 1), 1);
}

double log(double a) {
  int whole = 0;
  const double rest = split_log(a, &whole);
  return whole * ln2_high + (rest + whole * ln2_low);
}

double log2(double a) {
  int whole = 0;
  const double rest = split_log(a, &whole);
  return whole + rest * log2_e;
}

double pow(double a, double b) {
  if (b == 0 || a == 1 || (a == -1 && absolute(b) == __builtin_inf())) return 1;
  const bool is_whole = rint(b) == b;
  if (a < 0 && a - a == 0 && !is_whole) return __builtin_nan("");
  const double result = exp2(b * log2(absolute(a)));
  return is_whole && rint(b / 2) != b / 2 ? with_sign(result, a) : result;
}

/// 32 bits of 2 / pi, from the one that is worth 2^-`place` down.
static uint32_t bits_of_two_over_pi(int place) {
  static const uint32_t words[] = {
      0x00000000, 0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041,
      0xFE5163AB, 0xDEBBC561, 0xB7246E3A, 0x424DD2E0, 0x06492EEA, 0x09D1921C, 0xFE1DEB1C,
      0xB129A73E, 0xE88235F5, 0x2EBB4484, 0xE99C7026, 0xB45F7E41, 0x3991D639, 0x835339F4,
      0x9C845F8B, 0xBDF9283B, 0x1FF897FF, 0xDE05980F, 0xEF2F118B, 0x5A0A6D1F, 0x6D367ECF,
      0x27CB09B7, 0x4F463F66, 0x9E5FEA2D, 0x7527BAC7, 0xEBE5F17B, 0x3D0739F7, 0x8A5292EA,
      0x6BFB5FB1, 0x1F8D5D08, 0x56033046, 0xFC7B6BAB};
  const int at = place + 31;
  if (at < 0 || at / 32 + 1 >= (int)(sizeof words / sizeof *words)) return 0;
  return (uint32_t)(((uint64_t)words[at / 32] << 32 | words[at / 32 + 1]) >> (32 - at % 32));
}

/// Payne and Hanek's reduction of a large positive angle, to within pi / 4 of `quadrant` quarters.
static double reduce_large(double a, int *quadrant) {
  enum { limbs = 6 };
  const union {
    double real;
    uint64_t bits;
  } angle = {a};
  const uint32_t digits[] = {(uint32_t)angle.bits,
                             (uint32_t)(angle.bits >> 32 & 0xFFFFF) | 0x100000};
  // Earlier bits of 2 / pi give whole turns. This is the fraction of a turn, lowest limb first.
  const int first = (int)(angle.bits >> 52) - 1075 - 1;
  uint32_t turn[limbs];
  for (int digit = 0; digit < 2; digit++) {
    uint64_t carry = 0;
    for (int i = digit; i < limbs; i++, carry >>= 32) {
      carry += (uint64_t)digits[digit] * bits_of_two_over_pi(first + 32 * (limbs - 1 - i + digit));
      if (digit > 0) carry += turn[i];
      turn[i] = (uint32_t)carry;
    }
  }
  const bool is_short = (turn[limbs - 1] >> 29 & 1) != 0;
  *quadrant = (int)(turn[limbs - 1] >> 30) + is_short;
  double rest = 0;
  for (int i = 0; i < limbs; i++)
    rest =
        rest * 0x1p-32 + ((is_short ? ~turn[i] : turn[i]) & (i == limbs - 1 ? 0x3FFFFFFFu : ~0u));
  return (is_short ? -rest : rest) * 0x1p-31 * pi;
}

/// sin(a + quarters * pi / 2).
static double shifted_sine(double a, int quarters) {
  static const double half_pi[] = {0x1.921fb4p0, 0x1.4442dp-24, 0x1.846988p-48,
                                   0x1.8cc51701b839ap-72};
  if (a - a != 0) return a - a;
  if (absolute(a) >= 0x1p28) {
    int whole = 0;
    const double rest = reduce_large(absolute(a), &whole);
    return a > 0 ? shifted_sine(rest, quarters + whole) : shifted_sine(-rest, quarters + 4 - whole);
  }
  const double turns = rint(a * (2 / pi));
  for (int i = 0; i < 4 && turns != 0; i++) a -= turns * half_pi[i];
  const int quadrant = (int)(turns - 4 * floor(turns / 4)) + quarters;
  const int is_cosine = quadrant & 1;
  double sum = 1;
  for (int n = 20 - is_cosine; n > 0; n -= 2) sum = 1 - a * a * sum / (n * (n + 1));
  const double value = is_cosine ? sum : a * sum;
  return quadrant & 2 ? -value : value;
}

double sin(double a) { return shifted_sine(a, 0); }
double cos(double a) { return shifted_sine(a, 1); }
double tan(double a) { return sin(a) / cos(a); }

double tanh(double a) {
  if (absolute(a) > 20) return with_sign(1, a);
  const double growth =
      absolute(a) < 0.3 ? exp_minus_one(2 * absolute(a)) : exp(2 * absolute(a)) - 1;
  return with_sign(growth / (growth + 2), a);
}

double atan2(double y, double x) {
  if (x != x || y != y) return x + y;
  const bool is_steep = absolute(y) > absolute(x);
  double slope = absolute(is_steep ? x / y : y / x);
  if (slope != slope) slope = y == 0 ? 0 : 1;
  for (int halving = 0; halving < 2; halving++) slope /= 1 + sqrt(1 + slope * slope);
  double angle = 4 * odd_series(slope, -1);
  if (is_steep) angle = pi / 2 - angle;
  return with_sign(with_sign(1, x) < 0 ? pi - angle : angle, y);
}

/// The upper half of the digits of `a`.
static double upper_half(double a) {
  const double spread = a * (0x1p27 + 1);
  return spread - (spread - a);
}

double fma(double a, double b, double c) {
  // The product and the sum, each with what its rounding lost.
  const double product = a * b;
  const double sum = product + c;
  const double a_high = upper_half(a);
  const double b_high = upper_half(b);
  const double product_error = a_high * b_high - product + a_high * (b - b_high) +
                               (a - a_high) * b_high + (a - a_high) * (b - b_high);
  const double error = product - (sum - (sum - product)) + (c - (sum - product)) + product_error;
  return error - error == 0 && error != 0 ? sum + error : sum;
}

float floorf(float a) { return (float)floor(a); }
float ceilf(float a) { return (float)ceil(a); }
float rintf(float a) { return (float)rint(a); }
float truncf(float a) { return (float)trunc(a); }
float sqrtf(float a) { return (float)sqrt(a); }
float expf(float a) { return (float)exp(a); }
float exp2f(float a) { return (float)exp2(a); }
float logf(float a) { return (float)log(a); }
float log2f(float a) { return (float)log2(a); }
float sinf(float a) { return (float)sin(a); }
float cosf(float a) { return (float)cos(a); }
float tanf(float a) { return (float)tan(a); }
float tanhf(float a) { return (float)tanh(a); }
float powf(float a, float b) { return (float)pow(a, b); }
float atan2f(float y, float x) { return (float)atan2(y, x); }
float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
