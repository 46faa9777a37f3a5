// What Hexagon v66 has no instruction for, and the SDK's runtime library would supply: integer
// division, and double multiplication, division and square root, all correctly rounded.
#include <stdbool.h>
#include <stdint.h>

uint64_t __hexagon_udivdi3(uint64_t a, uint64_t b) {
  uint64_t quotient = 0;
  for (int bit = a < b ? -1 : __builtin_clzll(b) - __builtin_clzll(a); bit >= 0; bit--) {
    if (a < b << bit) continue;
    a -= b << bit;
    quotient |= (uint64_t)1 << bit;
  }
  return quotient;
}

static uint64_t magnitude(int64_t a) { return a < 0 ? 0 - (uint64_t)a : (uint64_t)a; }

int64_t __hexagon_divdi3(int64_t a, int64_t b) {
  const uint64_t quotient = __hexagon_udivdi3(magnitude(a), magnitude(b));
  return (int64_t)((a < 0) != (b < 0) ? 0 - quotient : quotient);
}

uint64_t __hexagon_umoddi3(uint64_t a, uint64_t b) { return a - __hexagon_udivdi3(a, b) * b; }
int64_t __hexagon_moddi3(int64_t a, int64_t b) { return a - __hexagon_divdi3(a, b) * b; }
uint32_t __hexagon_udivsi3(uint32_t a, uint32_t b) { return (uint32_t)__hexagon_udivdi3(a, b); }
uint32_t __hexagon_umodsi3(uint32_t a, uint32_t b) { return (uint32_t)__hexagon_umoddi3(a, b); }
int32_t __hexagon_divsi3(int32_t a, int32_t b) { return (int32_t)__hexagon_divdi3(a, b); }
int32_t __hexagon_modsi3(int32_t a, int32_t b) { return (int32_t)__hexagon_moddi3(a, b); }

typedef union {
  double real;
  uint64_t bits;
} number;

/// digits * 2^exponent, with bit 52 of the digits the highest that is set.
typedef struct {
  uint64_t digits;
  int exponent;
} parts;

static const uint64_t leading_one = (uint64_t)1 << 52;

static bool is_ordinary(double a) { return a != 0 && a - a == 0; }

/// A float that multiplies and divides as `a` does when one operand is 0, infinite or NaN.
static float stand_in(double a) { return is_ordinary(a) ? (a < 0 ? -1.0F : 1.0F) : (float)a; }

static parts unpack(double a) {
  const uint64_t bits = ((number){a}).bits;
  const int field = (int)(bits >> 52 & 0x7FF);
  const uint64_t digits = (bits & (leading_one - 1)) | (field == 0 ? 0 : leading_one);
  const int shift = __builtin_clzll(digits) - 11;
  return (parts){digits << shift, (field == 0 ? 1 : field) - 1075 - shift};
}

/// `digits` has 55 to 63 bits, and its lowest is set if any below it were.
static double round_to_double(bool is_negative, uint64_t digits, int exponent) {
  int lost = 11 - __builtin_clzll(digits);
  if (exponent + lost < -1074) lost = -1074 - exponent;
  number result = {0};
  if (exponent + lost > 971) {
    result.real = __builtin_inf();
  } else if (lost < 64) {
    const uint64_t rounded =
        (digits + ((uint64_t)1 << (lost - 1)) - 1 + (digits >> lost & 1)) >> lost;
    result.bits = ((uint64_t)(exponent + lost + 1074) << 52) + rounded;
  }
  return is_negative ? -result.real : result.real;
}

double __hexagon_muldf3(double a, double b) {
  if (!is_ordinary(a) || !is_ordinary(b)) return stand_in(a) * stand_in(b);
  const parts x = unpack(a);
  const parts y = unpack(b);
  const uint64_t half = UINT32_MAX;
  const uint64_t low = (x.digits & half) * (y.digits & half);
  const uint64_t middle =
      (x.digits >> 32) * (y.digits & half) + (x.digits & half) * (y.digits >> 32) + (low >> 32);
  const uint64_t high = (x.digits >> 32) * (y.digits >> 32);
  const bool is_inexact = ((middle & 0xFFFF) | (low & half)) != 0;
  return round_to_double((a < 0) != (b < 0), ((high << 16) + (middle >> 16)) | is_inexact,
                         x.exponent + y.exponent + 48);
}

double __hexagon_divdf3(double a, double b) {
  if (!is_ordinary(a) || !is_ordinary(b)) return stand_in(a) / stand_in(b);
  parts x = unpack(a);
  const parts y = unpack(b);
  uint64_t quotient = 0;
  for (int bit = 57; bit >= 0; bit--, x.digits <<= 1) {
    if (x.digits < y.digits) continue;
    x.digits -= y.digits;
    quotient |= (uint64_t)1 << bit;
  }
  return round_to_double((a < 0) != (b < 0), quotient | (x.digits != 0),
                         x.exponent - y.exponent - 57);
}

double sqrt(double a) {
  if (a < 0) return __builtin_nan("");
  if (!is_ordinary(a)) return a;
  const parts x = unpack(a);
  const int odd = x.exponent & 1;
  const uint64_t digits = x.digits << odd;
  uint64_t root = 0;
  uint64_t rest = 0;
  // Two bits of the operand at a time, and then 60 bits of zeros.
  for (int shift = 52; shift >= -60; shift -= 2) {
    rest = rest << 2 | (shift < 0 ? 0 : digits >> shift & 3);
    const uint64_t trial = root << 2 | 1;
    root = root << 1 | (rest >= trial);
    if (rest >= trial) rest -= trial;
  }
  return round_to_double(false, root | (rest != 0), (x.exponent - odd) / 2 - 30);
}
