// A small <math.h> for runs under QEMU; a real program links the SDK's. Floats go through double.
// sin, cos and tan lose accuracy past 2^28, and the double pow has about 13 digits.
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

/// sin(a + quarters * pi / 2).
static double shifted_sine(double a, int quarters) {
  static const double half_pi[] = {0x1.921fb4p0, 0x1.4442dp-24, 0x1.846988p-48,
                                   0x1.8cc51701b839ap-72};
  if (a - a != 0) return a - a;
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
