// Vectors of f32, for Hexagon v68 and later. Only sums, differences and products use the float
// instructions. All else is built from those and from integers, and keeps C's rules for infinities
// and NaN.
#ifndef SLUICE_INTERNAL_HVX_FLOATS_H
#define SLUICE_INTERNAL_HVX_FLOATS_H

#if __HVX_ARCH__ >= 68
// These need -mhvx-ieee-fp.
static SL_INLINE HVX_Vector sl_hvx_addf(HVX_Vector a, HVX_Vector b) {
  return Q6_Vsf_vadd_VsfVsf(a, b);
}
static SL_INLINE HVX_Vector sl_hvx_subf(HVX_Vector a, HVX_Vector b) {
  return Q6_Vsf_vsub_VsfVsf(a, b);
}
static SL_INLINE HVX_Vector sl_hvx_mulf(HVX_Vector a, HVX_Vector b) {
  return Q6_Vsf_vmpy_VsfVsf(a, b);
}
#else
// v66 does the same a lane at a time, which is slow, but lets QEMU check the values.
#ifndef SL_HVX_SCALAR_FLOATS
__attribute__((error("vectors of floats need -mv68 or later, or else -DSL_HVX_SCALAR_FLOATS")))
#endif
static __attribute__((noinline, unused)) HVX_Vector
sl_hvx_each_float(HVX_Vector a, HVX_Vector b, bool multiplies) {
  union {
    HVX_Vector vector;
    float lanes[32];
  } x = {a}, y = {b};
#pragma clang loop unroll(disable) vectorize(disable)
  for (int32_t i = 0; i < 32; i++)
    x.lanes[i] = multiplies ? x.lanes[i] * y.lanes[i] : x.lanes[i] + y.lanes[i];
  return x.vector;
}
static SL_INLINE HVX_Vector sl_hvx_addf(HVX_Vector a, HVX_Vector b) {
  return sl_hvx_each_float(a, b, false);
}
static SL_INLINE HVX_Vector sl_hvx_subf(HVX_Vector a, HVX_Vector b) {
  return sl_hvx_addf(a, b ^ INT32_MIN);
}
static SL_INLINE HVX_Vector sl_hvx_mulf(HVX_Vector a, HVX_Vector b) {
  return sl_hvx_each_float(a, b, true);
}
#endif

// The bits of some floats.
enum { SL_HVX_ONE = 0x3f800000, SL_HVX_INFINITY = 0x7f800000, SL_HVX_NAN = 0x7fc00000 };

static SL_INLINE HVX_Vector sl_hvx_float(float value) {
  int32_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return sl_hvx_word(bits);
}

static SL_INLINE float sl_hvx_first_float(HVX_Vector a) {
  const int32_t bits = Q6_R_vextract_VR(a, 0);
  float value = 0;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

/// a * b + c, with both rounded.
static SL_INLINE HVX_Vector sl_hvx_madf(HVX_Vector a, HVX_Vector b, float c) {
  return sl_hvx_addf(sl_hvx_mulf(a, b), sl_hvx_float(c));
}

static SL_INLINE HVX_Vector sl_hvx_timesf(HVX_Vector a, float b) {
  return sl_hvx_mulf(a, sl_hvx_float(b));
}
static SL_INLINE HVX_Vector sl_hvx_negf(HVX_Vector a) { return a ^ INT32_MIN; }
static SL_INLINE HVX_Vector sl_hvx_absf(HVX_Vector a) { return a & INT32_MAX; }
static SL_INLINE HVX_Vector sl_hvx_sign_of(HVX_Vector a) { return a & INT32_MIN; }

// Comparisons.

static SL_INLINE HVX_Vector sl_hvx_isnanf(HVX_Vector a) { return sl_hvx_absf(a) > SL_HVX_INFINITY; }

/// Integers in the order of the floats. Both zeros have the same.
static SL_INLINE HVX_Vector sl_hvx_rank_of(HVX_Vector a) {
  return (sl_hvx_absf(a) ^ a >> 31) - (a >> 31);
}

static SL_INLINE HVX_Vector sl_hvx_are_numbers(HVX_Vector a, HVX_Vector b) {
  return ~(sl_hvx_isnanf(a) | sl_hvx_isnanf(b));
}

static SL_INLINE HVX_Vector sl_hvx_lessf(HVX_Vector a, HVX_Vector b) {
  return (sl_hvx_rank_of(a) < sl_hvx_rank_of(b)) & sl_hvx_are_numbers(a, b);
}

static SL_INLINE HVX_Vector sl_hvx_at_mostf(HVX_Vector a, HVX_Vector b) {
  return (sl_hvx_rank_of(a) <= sl_hvx_rank_of(b)) & sl_hvx_are_numbers(a, b);
}

static SL_INLINE HVX_Vector sl_hvx_equalf(HVX_Vector a, HVX_Vector b) {
  return (sl_hvx_rank_of(a) == sl_hvx_rank_of(b)) & ~sl_hvx_isnanf(a);
}

static SL_INLINE HVX_Vector sl_hvx_minf(HVX_Vector a, HVX_Vector b) {
  return sl_hvx_choose(sl_hvx_lessf(b, a) | sl_hvx_isnanf(a), b, a);
}

static SL_INLINE HVX_Vector sl_hvx_maxf(HVX_Vector a, HVX_Vector b) {
  return sl_hvx_choose(sl_hvx_lessf(a, b) | sl_hvx_isnanf(a), b, a);
}

/// What `sum`, the rounded a + b, has lost. It is 0 where that is not finite.
static SL_INLINE HVX_Vector sl_hvx_lostf(HVX_Vector sum, HVX_Vector a, HVX_Vector b) {
  const HVX_Vector of_b = sl_hvx_subf(sum, a);
  const HVX_Vector lost = sl_hvx_addf(sl_hvx_subf(a, sl_hvx_subf(sum, of_b)), sl_hvx_subf(b, of_b));
  return lost & (sl_hvx_absf(lost) < SL_HVX_INFINITY);
}

// Rounding and conversion.

static SL_INLINE HVX_Vector sl_hvx_roundf(HVX_Vector a) {
  const HVX_Vector whole = sl_hvx_float(0x1p23f);
  const HVX_Vector size = sl_hvx_absf(a);
  return sl_hvx_choose(size < whole,
                       sl_hvx_subf(sl_hvx_addf(size, whole), whole) | sl_hvx_sign_of(a), a);
}

static SL_INLINE HVX_Vector sl_hvx_floorf(HVX_Vector a) {
  const HVX_Vector nearest = sl_hvx_roundf(a);
  return sl_hvx_subf(nearest, (sl_hvx_rank_of(a) < sl_hvx_rank_of(nearest)) & SL_HVX_ONE);
}

static SL_INLINE HVX_Vector sl_hvx_ceilf(HVX_Vector a) {
  return sl_hvx_negf(sl_hvx_floorf(sl_hvx_negf(a)));
}

static SL_INLINE HVX_Vector sl_hvx_truncf(HVX_Vector a) {
  return sl_hvx_floorf(sl_hvx_absf(a)) | sl_hvx_sign_of(a);
}

/// For integers below 2^22 in size, which become the last bits of a float.
static SL_INLINE HVX_Vector sl_hvx_short_to_float(HVX_Vector a) {
  const HVX_Vector bias = sl_hvx_float(0x1.8p23f);
  return sl_hvx_subf(a + bias, bias);
}

/// The reverse, to the nearest.
static SL_INLINE HVX_Vector sl_hvx_float_to_short(HVX_Vector a) {
  const HVX_Vector bias = sl_hvx_float(0x1.8p23f);
  return sl_hvx_addf(a, bias) - bias;
}

static SL_INLINE HVX_Vector sl_hvx_to_float(HVX_Vector a, bool is_signed) {
  const HVX_Vector high = is_signed ? a >> 16 : Q6_Vuw_vlsr_VuwR(a, 16);
  return sl_hvx_addf(sl_hvx_timesf(sl_hvx_short_to_float(high), 65536),
                     sl_hvx_short_to_float(a & 65535));
}

/// Truncates and saturates. NaN gives 0.
static SL_INLINE HVX_Vector sl_hvx_to_word(HVX_Vector a, bool is_signed) {
  const HVX_Vector sign = a >> 31;
  const HVX_Vector shift = 158 - (sl_hvx_absf(a) >> 23);
  const HVX_Vector size = sl_hvx_shift_down(a << 8 | INT32_MIN, shift & 31) & (shift < 32);
  const HVX_Vector word = is_signed
                              ? sl_hvx_choose(shift > 0, (size ^ sign) - sign, sign ^ INT32_MAX)
                              : (size | (shift < 0)) & ~sign;
  return word & ~sl_hvx_isnanf(a);
}

/// From the low half of each word.
static SL_INLINE HVX_Vector sl_hvx_half_to_float(HVX_Vector half) {
  const HVX_Vector size = half & 0x7fff;
  const HVX_Vector normal = (size << 13) + (112 << 23) + ((size >= 0x7c00) & 112 << 23);
  const HVX_Vector bias = sl_hvx_float(0.5f);
  return sl_hvx_choose(size < 0x400, sl_hvx_subf(size + bias, bias), normal) |
         sl_hvx_sign_of(half << 16);
}

static SL_INLINE HVX_Vector sl_hvx_float_to_half(HVX_Vector a) {
  const HVX_Vector size = sl_hvx_absf(a);
  const HVX_Vector normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  // The last place of a half's subnormals is that of 0.5f.
  const HVX_Vector bias = sl_hvx_float(0.5f);
  const HVX_Vector finite =
      sl_hvx_choose(size < sl_hvx_float(0x1p-14f), sl_hvx_addf(size, bias) - bias, normal);
  return sl_hvx_choose(size < sl_hvx_float(65536), finite, 0x7c00 | (sl_hvx_isnanf(a) & 0x200)) |
         (a >> 16 & 0x8000);
}

// Division and square roots. Each is within 0.501 ulp, and so exact where it can be.

/// The size of a float, as `fraction`, from 1 up to 2, times 2 to the `exponent`.
typedef struct {
  HVX_Vector fraction;
  HVX_Vector exponent;
} sl_hvx_parts;

static SL_INLINE sl_hvx_parts sl_hvx_parts_of(HVX_Vector a) {
  const HVX_Vector size = sl_hvx_absf(a);
  const HVX_Vector shift = Q6_Vw_vmax_VwVw(Q6_Vuw_vcl0_Vuw(size) - 8, sl_hvx_word(0));
  const HVX_Vector normal = size << shift;
  const sl_hvx_parts parts = {(normal & 0x7fffff) | SL_HVX_ONE, (normal >> 23) - shift - 127};
  return parts;
}

/// For `a` near 1.
static SL_INLINE HVX_Vector sl_hvx_scalef(HVX_Vector a, HVX_Vector exponent) {
  const HVX_Vector all =
      Q6_Vw_vmax_VwVw(Q6_Vw_vmin_VwVw(exponent, sl_hvx_word(200)), sl_hvx_word(-200));
  return sl_hvx_mulf(a + (all >> 1 << 23), (all - (all >> 1) + 127) << 23);
}

/// For a normal `a` above 0, to about an ulp.
static SL_INLINE HVX_Vector sl_hvx_reciprocal(HVX_Vector a) {
  HVX_Vector r = 0x7ef30000 - a;
#pragma unroll
  for (int32_t i = 0; i < 3; i++)
    r = sl_hvx_addf(r, sl_hvx_mulf(r, sl_hvx_madf(sl_hvx_negf(a), r, 1)));
  return r;
}

/// The 24 digits of a float from 1 up to 2 inclusive.
static SL_INLINE HVX_Vector sl_hvx_digits_of(HVX_Vector a) { return a - SL_HVX_ONE + (1 << 23); }

static SL_INLINE HVX_Vector sl_hvx_within_1_and_2(HVX_Vector a) {
  return Q6_Vw_vmin_VwVw(Q6_Vw_vmax_VwVw(a, sl_hvx_float(1)), sl_hvx_float(2));
}

static SL_INLINE HVX_Vector sl_hvx_divf(HVX_Vector a, HVX_Vector b) {
  const sl_hvx_parts top = sl_hvx_parts_of(a);
  const sl_hvx_parts bottom = sl_hvx_parts_of(b);
  const HVX_Vector doubles = (top.fraction < bottom.fraction) & 1;
  const HVX_Vector r = sl_hvx_reciprocal(bottom.fraction);
  const HVX_Vector guess = sl_hvx_within_1_and_2(sl_hvx_mulf(top.fraction + (doubles << 23), r));
  // The remainder is small, so the low words of the products give it exactly.
  const HVX_Vector rest = (sl_hvx_digits_of(top.fraction) << (23 + doubles)) -
                          sl_hvx_digits_of(guess) * sl_hvx_digits_of(bottom.fraction);
  const HVX_Vector error = sl_hvx_float_to_short(
      sl_hvx_mulf(sl_hvx_short_to_float(rest >> 7), sl_hvx_timesf(r, 0x1p-16f)));
  const HVX_Vector size = sl_hvx_scalef(guess + error, top.exponent - bottom.exponent - doubles);
  const HVX_Vector is_zero = (sl_hvx_absf(a) == 0) | (sl_hvx_absf(b) >= SL_HVX_INFINITY);
  const HVX_Vector is_infinite = (sl_hvx_absf(b) == 0) | (sl_hvx_absf(a) >= SL_HVX_INFINITY);
  const HVX_Vector is_nan = (is_zero & is_infinite) | ~sl_hvx_are_numbers(a, b);
  return sl_hvx_choose(is_zero | is_infinite, is_infinite & SL_HVX_INFINITY, size) |
         (is_nan & SL_HVX_NAN) | sl_hvx_sign_of(a ^ b);
}

static SL_INLINE HVX_Vector sl_hvx_sqrtf(HVX_Vector a) {
  const sl_hvx_parts parts = sl_hvx_parts_of(a);
  const HVX_Vector doubles = parts.exponent & 1;
  const HVX_Vector square = parts.fraction + (doubles << 23);
  const HVX_Vector half = sl_hvx_timesf(square, -0.5f);
  HVX_Vector r = 0x5f370000 - (square >> 1);
#pragma unroll
  for (int32_t i = 0; i < 3; i++) r = sl_hvx_mulf(r, sl_hvx_madf(sl_hvx_mulf(half, r), r, 1.5f));
  const HVX_Vector guess = sl_hvx_within_1_and_2(sl_hvx_mulf(square, r));
  const HVX_Vector rest = (sl_hvx_digits_of(parts.fraction) << (23 + doubles)) -
                          sl_hvx_digits_of(guess) * sl_hvx_digits_of(guess);
  const HVX_Vector error = sl_hvx_float_to_short(
      sl_hvx_mulf(sl_hvx_short_to_float(rest >> 7), sl_hvx_timesf(r, 0x1p-17f)));
  const HVX_Vector is_own_root = (sl_hvx_absf(a) == 0) | (a >= SL_HVX_INFINITY);
  return sl_hvx_choose(
      is_own_root, a,
      sl_hvx_choose(a < 0, sl_hvx_word(SL_HVX_NAN), guess + error + (parts.exponent >> 1 << 23)));
}

static SL_INLINE HVX_Vector sl_hvx_rsqrtf(HVX_Vector a) {
  return sl_hvx_divf(sl_hvx_float(1), sl_hvx_sqrtf(a));
}

#endif
