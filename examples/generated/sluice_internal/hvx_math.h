// Transcendental functions of vectors of f32, within OpenCL's bounds for any argument. The
// polynomials are Taylor series.
#ifndef SLUICE_INTERNAL_HVX_MATH_H
#define SLUICE_INTERNAL_HVX_MATH_H

// ln 2 in two parts. An exponent times the first is exact.
#define SL_HVX_LN2_HIGH 0x1.62e4p-1f
#define SL_HVX_LN2_LOW 0x1.7f7d1cp-20f
#define SL_HVX_LOG2E 0x1.715476p0f
#define SL_HVX_HALF_PI 0x1.921fb6p0f

/// The coefficients go from the highest power down.
static SL_INLINE HVX_Vector sl_hvx_polynomial(HVX_Vector x, const float *coefficients,
                                              int32_t count) {
  HVX_Vector value = sl_hvx_float(coefficients[0]);
#pragma unroll
  for (int32_t i = 1; i < count; i++) value = sl_hvx_madf(value, x, coefficients[i]);
  return value;
}

/// `a` with its size limited. NaN becomes the limit.
static SL_INLINE HVX_Vector sl_hvx_limitf(HVX_Vector a, float most) {
  return Q6_Vw_vmin_VwVw(sl_hvx_absf(a), sl_hvx_float(most)) | sl_hvx_sign_of(a);
}

static SL_INLINE HVX_Vector sl_hvx_keep_nan(HVX_Vector argument, HVX_Vector result) {
  return sl_hvx_choose(sl_hvx_isnanf(argument), argument, result);
}

// Powers.

/// e^r - 1, for r up to ln 2 / 2 in size.
static SL_INLINE HVX_Vector sl_hvx_small_expm1(HVX_Vector r) {
  const float series[] = {1.0f / 5040, 1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f};
  return sl_hvx_addf(r, sl_hvx_mulf(sl_hvx_mulf(r, r), sl_hvx_polynomial(r, series, 6)));
}

/// e^(high + low) is 1 + `fraction`, times 2 to the `exponent`.
static SL_INLINE sl_hvx_parts sl_hvx_exp_parts(HVX_Vector high, HVX_Vector low) {
  const HVX_Vector exponent =
      sl_hvx_float_to_short(sl_hvx_timesf(sl_hvx_addf(high, low), SL_HVX_LOG2E));
  const HVX_Vector n = sl_hvx_short_to_float(exponent);
  const HVX_Vector r = sl_hvx_addf(sl_hvx_subf(high, sl_hvx_timesf(n, SL_HVX_LN2_HIGH)),
                                   sl_hvx_subf(low, sl_hvx_timesf(n, SL_HVX_LN2_LOW)));
  const sl_hvx_parts parts = {sl_hvx_small_expm1(r), exponent};
  return parts;
}

static SL_INLINE HVX_Vector sl_hvx_exp_of_sum(HVX_Vector high, HVX_Vector low) {
  const sl_hvx_parts parts = sl_hvx_exp_parts(high, low);
  return sl_hvx_scalef(sl_hvx_addf(parts.fraction, sl_hvx_float(1)), parts.exponent);
}

static inline HVX_Vector sl_hvx_expf(HVX_Vector a) {
  return sl_hvx_keep_nan(a, sl_hvx_exp_of_sum(sl_hvx_limitf(a, 120), sl_hvx_float(0)));
}

static inline HVX_Vector sl_hvx_exp2f(HVX_Vector a) {
  const HVX_Vector x = sl_hvx_limitf(a, 180);
  const HVX_Vector n = sl_hvx_float_to_short(x);
  const HVX_Vector r =
      sl_hvx_timesf(sl_hvx_subf(x, sl_hvx_short_to_float(n)), SL_HVX_LN2_HIGH + SL_HVX_LN2_LOW);
  return sl_hvx_keep_nan(a, sl_hvx_scalef(sl_hvx_addf(sl_hvx_small_expm1(r), sl_hvx_float(1)), n));
}

static inline HVX_Vector sl_hvx_tanhf(HVX_Vector a) {
  const sl_hvx_parts parts =
      sl_hvx_exp_parts(sl_hvx_timesf(sl_hvx_limitf(sl_hvx_absf(a), 10), 2), sl_hvx_float(0));
  const HVX_Vector scale = (parts.exponent + 127) << 23;
  const HVX_Vector t =
      sl_hvx_addf(sl_hvx_mulf(parts.fraction, scale), sl_hvx_subf(scale, sl_hvx_float(1)));
  return sl_hvx_keep_nan(a, sl_hvx_divf(t, sl_hvx_addf(t, sl_hvx_float(2))) | sl_hvx_sign_of(a));
}

// Logarithms.

/// The first 12 digits, so that a product of two such is exact.
static SL_INLINE HVX_Vector sl_hvx_head_of(HVX_Vector a) { return a & -4096; }

/// The logarithm of a size is `exponent` times ln 2, plus `high` and `low`.
typedef struct {
  HVX_Vector exponent;
  HVX_Vector high;
  HVX_Vector low;
} sl_hvx_logarithm;

/// ln(1 + f) is twice the inverse tanh of s = f / (2 + f).
static SL_INLINE sl_hvx_logarithm sl_hvx_logarithm_of(HVX_Vector a) {
  const float series[] = {2.0f / 11, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3};
  const sl_hvx_parts parts = sl_hvx_parts_of(a);
  const HVX_Vector halves = parts.fraction > sl_hvx_float(1.4142135f);
  const HVX_Vector f = sl_hvx_subf(parts.fraction + (halves << 23), sl_hvx_float(1));
  const HVX_Vector r = sl_hvx_reciprocal(sl_hvx_addf(f, sl_hvx_float(2)));
  const HVX_Vector head = sl_hvx_head_of(sl_hvx_mulf(f, r));
  const HVX_Vector high = sl_hvx_addf(head, head);
  const HVX_Vector rest =
      sl_hvx_subf(sl_hvx_subf(sl_hvx_subf(f, high), sl_hvx_mulf(head, sl_hvx_head_of(f))),
                  sl_hvx_mulf(head, sl_hvx_subf(f, sl_hvx_head_of(f))));
  const HVX_Vector tail = sl_hvx_mulf(rest, r);
  const HVX_Vector s = sl_hvx_addf(head, tail);
  const HVX_Vector square = sl_hvx_mulf(s, s);
  const sl_hvx_logarithm logarithm = {
      sl_hvx_short_to_float(parts.exponent - halves), high,
      sl_hvx_addf(sl_hvx_addf(tail, tail),
                  sl_hvx_mulf(sl_hvx_mulf(s, square), sl_hvx_polynomial(square, series, 5)))};
  return logarithm;
}

/// `value`, unless `a` is no finite number above 0.
static SL_INLINE HVX_Vector sl_hvx_log_or_limit(HVX_Vector a, HVX_Vector value) {
  const HVX_Vector of_others = sl_hvx_choose(
      sl_hvx_absf(a) == 0, sl_hvx_negf(sl_hvx_word(SL_HVX_INFINITY)), a | ((a < 0) & SL_HVX_NAN));
  return sl_hvx_choose((a > 0) & (a < SL_HVX_INFINITY), value, of_others);
}

static inline HVX_Vector sl_hvx_logf(HVX_Vector a) {
  const sl_hvx_logarithm l = sl_hvx_logarithm_of(a);
  return sl_hvx_log_or_limit(
      a, sl_hvx_addf(sl_hvx_addf(sl_hvx_timesf(l.exponent, SL_HVX_LN2_HIGH), l.high),
                     sl_hvx_addf(sl_hvx_timesf(l.exponent, SL_HVX_LN2_LOW), l.low)));
}

static inline HVX_Vector sl_hvx_log2f(HVX_Vector a) {
  const sl_hvx_logarithm l = sl_hvx_logarithm_of(a);
  return sl_hvx_log_or_limit(
      a, sl_hvx_addf(l.exponent, sl_hvx_timesf(sl_hvx_addf(l.high, l.low), SL_HVX_LOG2E)));
}

static inline HVX_Vector sl_hvx_powf(HVX_Vector a, HVX_Vector b) {
  const HVX_Vector size = sl_hvx_absf(a);
  const sl_hvx_logarithm l = sl_hvx_logarithm_of(a);
  const HVX_Vector whole = sl_hvx_timesf(l.exponent, SL_HVX_LN2_HIGH);
  const HVX_Vector low = sl_hvx_addf(sl_hvx_timesf(l.exponent, SL_HVX_LN2_LOW), l.low);
  const HVX_Vector head = sl_hvx_head_of(sl_hvx_addf(sl_hvx_addf(whole, l.high), low));
  const HVX_Vector tail = sl_hvx_addf(sl_hvx_addf(sl_hvx_subf(whole, head), l.high), low);
  const HVX_Vector rough = sl_hvx_mulf(b, sl_hvx_log_or_limit(size, head));
  const HVX_Vector is_near = sl_hvx_absf(rough) < sl_hvx_float(120);
  const HVX_Vector rest =
      sl_hvx_addf(sl_hvx_mulf(sl_hvx_subf(b, sl_hvx_head_of(b)), head), sl_hvx_mulf(b, tail));
  const HVX_Vector power = sl_hvx_exp_of_sum(
      sl_hvx_choose(is_near, sl_hvx_mulf(sl_hvx_head_of(b), head), sl_hvx_limitf(rough, 120)),
      is_near & rest);
  const HVX_Vector is_whole = sl_hvx_roundf(b) == b;
  const HVX_Vector sign = is_whole & (sl_hvx_absf(b) < sl_hvx_float(0x1p24f)) &
                          sl_hvx_shift_up(sl_hvx_to_word(b, true), sl_hvx_word(31)) & a;
  const HVX_Vector is_nan =
      ~sl_hvx_are_numbers(a, b) | ((a < 0) & (size > 0) & (size < SL_HVX_INFINITY) & ~is_whole);
  const HVX_Vector value =
      sl_hvx_choose(size == SL_HVX_ONE, size, power) | sign | (is_nan & SL_HVX_NAN);
  return sl_hvx_choose((sl_hvx_absf(b) == 0) | (a == SL_HVX_ONE), sl_hvx_float(1), value);
}

// Angles.

/// The size of an angle is `quarters` of a turn, and a rest that has this sine and cosine.
typedef struct {
  HVX_Vector quarters;
  HVX_Vector sine;
  HVX_Vector cosine;
} sl_hvx_angle;

/// Multiplies by those 96 bits of 2 / pi that matter at the angle's exponent.
static SL_INLINE sl_hvx_angle sl_hvx_angle_of(HVX_Vector a) {
  const uint32_t bits[] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                           0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
  const float sine_series[] = {1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6};
  const float cosine_series[] = {-1.0f / 3628800, 1.0f / 40320, -1.0f / 720, 1.0f / 24, -0.5f, 1};
  const HVX_Vector size = sl_hvx_absf(a);
  const HVX_Vector place = (size >> 23) - 120;
  HVX_Vector words[4];
#pragma unroll
  for (int32_t i = 0; i < 4; i++) {
    words[i] = sl_hvx_word((int32_t)bits[i]);
#pragma unroll
    for (int32_t k = 1; k < 5; k++)
      words[i] = sl_hvx_choose(place >= 32 * k, sl_hvx_word((int32_t)bits[i + k]), words[i]);
  }
#pragma unroll
  for (int32_t i = 0; i < 3; i++)
    words[i] = sl_hvx_shl64(sl_hvx_wide_of(words[i + 1], words[i]), place & 31).high;
  const HVX_Vector digits = (size & 0x7fffff) | 1 << 23;
  const sl_hvx_wide turns = sl_hvx_add64(
      sl_hvx_product(digits, true, words[1], false),
      sl_hvx_wide_of(sl_hvx_product(digits, true, words[2], false).high, digits * words[0]));
  const HVX_Vector high = turns.high - (turns.low >> 31);
  const HVX_Vector quarters = (high + (1 << 29)) >> 30;
  const HVX_Vector part = sl_hvx_addf(sl_hvx_to_float(high - (quarters << 30), true),
                                      sl_hvx_timesf(sl_hvx_to_float(turns.low, true), 0x1p-32f));
  const HVX_Vector is_small = size < sl_hvx_float(SL_HVX_HALF_PI / 2);
  const HVX_Vector r =
      sl_hvx_choose(is_small, size, sl_hvx_timesf(part, SL_HVX_HALF_PI * 0x1p-30f)) |
      ((size >= SL_HVX_INFINITY) & SL_HVX_NAN);
  const HVX_Vector square = sl_hvx_mulf(r, r);
  const sl_hvx_angle angle = {
      quarters & ~is_small,
      sl_hvx_addf(r,
                  sl_hvx_mulf(sl_hvx_mulf(r, square), sl_hvx_polynomial(square, sine_series, 4))),
      sl_hvx_polynomial(square, cosine_series, 6)};
  return angle;
}

/// The sine, after `more` quarters of a turn.
static SL_INLINE HVX_Vector sl_hvx_sine_of(sl_hvx_angle angle, int32_t more) {
  const HVX_Vector quarters = angle.quarters + more;
  return sl_hvx_choose(sl_hvx_shift_up(quarters, sl_hvx_word(31)) == 0, angle.sine, angle.cosine) ^
         sl_hvx_sign_of(quarters << 30);
}

static inline HVX_Vector sl_hvx_sinf(HVX_Vector a) {
  return sl_hvx_sine_of(sl_hvx_angle_of(a), 0) ^ sl_hvx_sign_of(a);
}

static inline HVX_Vector sl_hvx_cosf(HVX_Vector a) { return sl_hvx_sine_of(sl_hvx_angle_of(a), 1); }

static inline HVX_Vector sl_hvx_tanf(HVX_Vector a) {
  const sl_hvx_angle angle = sl_hvx_angle_of(a);
  return sl_hvx_divf(sl_hvx_sine_of(angle, 0), sl_hvx_sine_of(angle, 1)) ^ sl_hvx_sign_of(a);
}

static inline HVX_Vector sl_hvx_atan2f(HVX_Vector y, HVX_Vector x) {
  const float series[] = {1.0f / 17, -1.0f / 15, 1.0f / 13, -1.0f / 11,
                          1.0f / 9,  -1.0f / 7,  1.0f / 5,  -1.0f / 3};
  const HVX_Vector one = sl_hvx_float(1);
  const HVX_Vector least = Q6_Vw_vmin_VwVw(sl_hvx_absf(y), sl_hvx_absf(x));
  const HVX_Vector most = Q6_Vw_vmax_VwVw(sl_hvx_absf(y), sl_hvx_absf(x));
  const HVX_Vector slope =
      sl_hvx_choose(least == most, one & (most != 0), sl_hvx_divf(least, most));
  // Past an eighth of pi, the series starts from a quarter.
  const HVX_Vector is_steep = slope > sl_hvx_float(0.41421356f);
  const HVX_Vector t = sl_hvx_choose(
      is_steep, sl_hvx_mulf(sl_hvx_subf(slope, one), sl_hvx_reciprocal(sl_hvx_addf(slope, one))),
      slope);
  const HVX_Vector square = sl_hvx_mulf(t, t);
  HVX_Vector angle =
      sl_hvx_addf(t, sl_hvx_mulf(sl_hvx_mulf(t, square), sl_hvx_polynomial(square, series, 8)));
  angle = sl_hvx_addf(angle, is_steep & sl_hvx_float(SL_HVX_HALF_PI / 2));
  angle = sl_hvx_choose(sl_hvx_absf(y) > sl_hvx_absf(x),
                        sl_hvx_subf(sl_hvx_float(SL_HVX_HALF_PI), angle), angle);
  angle = sl_hvx_choose(x < 0, sl_hvx_subf(sl_hvx_float(2 * SL_HVX_HALF_PI), angle), angle);
  return angle | sl_hvx_sign_of(y) | (~sl_hvx_are_numbers(y, x) & SL_HVX_NAN);
}

#endif
