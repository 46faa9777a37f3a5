// The rest of <math.h>, which only imported C can call, in terms of hexagon_math.c. The results
// have about 12 digits. Floats go through double.
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "sluice_internal/freestanding_math.h"

typedef union {
  double real;
  uint64_t bits;
} double_bits;

double(fabs)(double a) { return fabs(a); }
double copysign(double a, double sign) { return __builtin_copysign(a, sign); }
double fmax(double a, double b) { return a > b || isnan(b) ? a : b; }
double fmin(double a, double b) { return a < b || isnan(b) ? a : b; }
double fdim(double a, double b) { return a <= b ? 0 : a - b; }
double nearbyint(double a) { return rint(a); }
double round(double a) { return fabs(a - trunc(a)) >= 0.5 ? trunc(a) + copysign(1, a) : trunc(a); }
long lrint(double a) { return (long)rint(a); }
long lround(double a) { return (long)round(a); }
long long llrint(double a) { return (long long)rint(a); }
long long llround(double a) { return (long long)round(a); }

double modf(double a, double *whole) {
  *whole = trunc(a);
  return copysign(isinf(a) ? 0 : a - *whole, a);
}

double ldexp(double a, int exponent) {
  const int limit = 2400;
  exponent = exponent < -limit ? -limit : exponent > limit ? limit : exponent;
  // In steps whose powers of two are doubles themselves.
  for (int parts = 3; parts > 0; exponent -= exponent / parts, parts--)
    a *= (double_bits){.bits = (uint64_t)(exponent / parts + 1023) << 52}.real;
  return a;
}
double scalbn(double a, int exponent) { return ldexp(a, exponent); }

int ilogb(double a) {
  if (a == 0 || !isfinite(a)) return isinf(a) ? INT_MAX : INT_MIN;
  const uint64_t bits = (double_bits){fabs(a)}.bits;
  return bits >> 52 != 0 ? (int)(bits >> 52) - 1023 : -1011 - __builtin_clzll(bits);
}
double logb(double a) { return a == 0 ? -HUGE_VAL : isfinite(a) ? ilogb(a) : fabs(a); }

double frexp(double a, int *exponent) {
  *exponent = a == 0 || !isfinite(a) ? 0 : ilogb(a) + 1;
  return ldexp(a, -*exponent);
}

double fmod(double a, double b) {
  if (!isfinite(a) || !(fabs(b) > 0)) return NAN;
  double rest = fabs(a);
  while (rest >= fabs(b)) {
    const double multiple = ldexp(fabs(b), ilogb(rest) - ilogb(b));
    rest -= multiple > rest ? multiple / 2 : multiple;
  }
  return copysign(rest, a);
}

double remainder(double a, double b) {
  const double divisor = fabs(b);
  double rest = fmod(fabs(a), 2 * divisor);
  if (2 * rest > divisor) {
    rest -= divisor;
    if (2 * rest >= divisor) rest -= divisor;
  }
  return signbit(a) ? -rest : rest;
}

double nextafter(double from, double to) {
  if (from == to || isnan(from) || isnan(to)) return from == to ? to : from + to;
  double_bits next = {from == 0 ? copysign(0, to) : from};
  next.bits += from == 0 || (from < to) == (from > 0) ? 1 : UINT64_MAX;
  return next.real;
}

float nextafterf(float from, float to) {
  if (from == to || isnan(from) || isnan(to)) return from == to ? to : from + to;
  union {
    float real;
    uint32_t bits;
  } next = {from == 0 ? copysignf(0, to) : from};
  next.bits += from == 0 || (from < to) == (from > 0) ? 1 : UINT32_MAX;
  return next.real;
}

double hypot(double a, double b) {
  if (isinf(a) || isinf(b)) return HUGE_VAL;
  const double larger = fmax(fabs(a), fabs(b));
  if (larger == 0) return fabs(a + b);
  return larger * sqrt(a / larger * (a / larger) + b / larger * (b / larger));
}

double cbrt(double a) {
  if (a == 0 || !isfinite(a)) return a;
  const double root = copysign(exp2(log2(fabs(a)) / 3), a);
  return root - (root - a / (root * root)) / 3;
}

// Kahan's forms, in which the rounding of 1 + a cancels.
double log1p(double a) {
  const double sum = 1 + a;
  return sum == 1 || a == HUGE_VAL ? a : log(sum) * (a / (sum - 1));
}
double expm1(double a) {
  const double power = exp(a);
  return power == 1 ? a : fabs(a) > 1 ? power - 1 : (power - 1) * a / log(power);
}
double log10(double a) { return log(a) / M_LN10; }

double atan(double a) { return atan2(a, 1); }
double asin(double a) { return atan2(a, sqrt((1 - a) * (1 + a))); }
double acos(double a) { return atan2(sqrt((1 - a) * (1 + a)), a); }
double sinh(double a) { return (expm1(a) - expm1(-a)) / 2; }
double cosh(double a) { return (exp(a) + exp(-a)) / 2; }
double asinh(double a) {
  const double size = fabs(a);
  return copysign(size > 0x1p28 ? log(size) + M_LN2 : log1p(size + a * a / (1 + hypot(1, a))), a);
}
double acosh(double a) {
  if (a < 1) return NAN;
  return a > 0x1p28 ? log(a) + M_LN2 : log1p(a - 1 + sqrt((a - 1) * (a + 1)));
}
double atanh(double a) { return (log1p(a) - log1p(-a)) / 2; }

/// Below this a series gives erf, and from it on a continued fraction gives erfc.
static const double erf_split = 2;

double erf(double a) {
  if (!(fabs(a) < erf_split)) return copysign(1 - erfc(fabs(a)), a);
  double sum = 1;
  for (int n = 81; n > 1; n -= 2) sum = 1 + sum * 2 * a * a / n;
  return M_2_SQRTPI * a * exp(-a * a) * sum;
}

double erfc(double a) {
  if (a < erf_split) return 1 - erf(a);
  double fraction = a;
  for (int n = 60; n > 0; n--) fraction = a + n / (2 * fraction);
  return M_2_SQRTPI / 2 * exp(-a * a) / fraction;
}

static bool is_gamma_pole(double a) { return a <= 0 && a == floor(a); }

/// Stirling's series, once the argument has been stepped up to where that is accurate.
double lgamma(double a) {
  if (isinf(a) || is_gamma_pole(a)) return HUGE_VAL;
  if (a < 0) return log(M_PI / fabs(sin(M_PI * (a - rint(a))))) - lgamma(1 - a);
  if (a == 1 || a == 2) return 0;
  double product = 1;
  while (a < 16) product *= a++;
  const double small = 1 / (a * a);
  const double tail = (1.0 / 12 - small * (1.0 / 360 - small * (1.0 / 1260 - small / 1680))) / a;
  return (a - 0.5) * log(a) - a + log(2 * M_PI) / 2 + tail - log(product);
}

double tgamma(double a) {
  if (is_gamma_pole(a)) return a == 0 ? 1 / a : NAN;
  return a < 0 && fmod(floor(a), 2) != 0 ? -exp(lgamma(a)) : exp(lgamma(a));
}

#define THROUGH_DOUBLE(result, name) \
  result(name##f)(float a) { return (result)name(a); }
#define PAIR_THROUGH_DOUBLE(name, second) \
  float name##f(float a, second b) { return (float)name(a, b); }

THROUGH_DOUBLE(float, acos)
THROUGH_DOUBLE(float, acosh)
THROUGH_DOUBLE(float, asin)
THROUGH_DOUBLE(float, asinh)
THROUGH_DOUBLE(float, atan)
THROUGH_DOUBLE(float, atanh)
THROUGH_DOUBLE(float, cbrt)
THROUGH_DOUBLE(float, cosh)
THROUGH_DOUBLE(float, erf)
THROUGH_DOUBLE(float, erfc)
THROUGH_DOUBLE(float, expm1)
THROUGH_DOUBLE(float, fabs)
THROUGH_DOUBLE(float, lgamma)
THROUGH_DOUBLE(float, log10)
THROUGH_DOUBLE(float, log1p)
THROUGH_DOUBLE(float, logb)
THROUGH_DOUBLE(float, nearbyint)
THROUGH_DOUBLE(float, round)
THROUGH_DOUBLE(float, sinh)
THROUGH_DOUBLE(float, tgamma)
THROUGH_DOUBLE(int, ilogb)
THROUGH_DOUBLE(long, lrint)
THROUGH_DOUBLE(long, lround)
THROUGH_DOUBLE(long long, llrint)
THROUGH_DOUBLE(long long, llround)
PAIR_THROUGH_DOUBLE(copysign, float)
PAIR_THROUGH_DOUBLE(fdim, float)
PAIR_THROUGH_DOUBLE(fmax, float)
PAIR_THROUGH_DOUBLE(fmin, float)
PAIR_THROUGH_DOUBLE(fmod, float)
PAIR_THROUGH_DOUBLE(hypot, float)
PAIR_THROUGH_DOUBLE(remainder, float)
PAIR_THROUGH_DOUBLE(ldexp, int)
PAIR_THROUGH_DOUBLE(scalbn, int)
PAIR_THROUGH_DOUBLE(frexp, int *)

float modff(float a, float *whole) {
  *whole = truncf(a);
  return copysignf(isinf(a) ? 0 : a - *whole, a);
}
