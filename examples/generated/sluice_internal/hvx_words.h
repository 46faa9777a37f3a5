// Integer arithmetic that takes HVX several instructions: 64-bit values, and division.
#ifndef SLUICE_INTERNAL_HVX_WORDS_H
#define SLUICE_INTERNAL_HVX_WORDS_H

// C's operators take an HVX_Vector as signed words. A comparison gives -1 in each where it holds.
typedef uint32_t sl_hvx_unsigned __attribute__((vector_size(128)));

static SL_INLINE HVX_Vector sl_hvx_word(int32_t value) {
  const HVX_Vector zeros = {0};
  return zeros + value;
}

static SL_INLINE HVX_Vector sl_hvx_choose(HVX_Vector test, HVX_Vector a, HVX_Vector b) {
  return (test & a) | (~test & b);
}

static SL_INLINE HVX_VectorPred sl_hvx_mask(HVX_Vector test) { return Q6_Q_vand_VR(test, -1); }

static SL_INLINE HVX_Vector sl_hvx_is_below(HVX_Vector a, HVX_Vector b) {
  return (HVX_Vector)((sl_hvx_unsigned)a < (sl_hvx_unsigned)b);
}

/// Fills with zeros. Each count is from 0 to 31.
static SL_INLINE HVX_Vector sl_hvx_shift_down(HVX_Vector a, HVX_Vector count) {
  return (HVX_Vector)((sl_hvx_unsigned)a >> (sl_hvx_unsigned)count);
}

/// The compiler cannot see through this. Clang 19 would turn a later test of the result's sign into
/// one of the lowest bit of `a`, which it gets wrong.
static SL_INLINE HVX_Vector sl_hvx_shift_up(HVX_Vector a, HVX_Vector count) {
  return Q6_Vw_vasl_VwVw(a, count);
}

// 64-bit values.

typedef struct {
  HVX_Vector low;
  HVX_Vector high;
} sl_hvx_wide;

static SL_INLINE sl_hvx_wide sl_hvx_wide_of(HVX_Vector low, HVX_Vector high) {
  const sl_hvx_wide wide = {low, high};
  return wide;
}

static SL_INLINE sl_hvx_wide sl_hvx_splat64(int64_t value) {
  return sl_hvx_wide_of(sl_hvx_word((int32_t)value), sl_hvx_word((int32_t)(value >> 32)));
}

static SL_INLINE sl_hvx_wide sl_hvx_extend(HVX_Vector a, bool is_signed) {
  return sl_hvx_wide_of(a, is_signed ? a >> 31 : sl_hvx_word(0));
}

static SL_INLINE sl_hvx_wide sl_hvx_product(HVX_Vector a, bool is_a_signed, HVX_Vector b,
                                            bool is_b_signed) {
  const HVX_VectorPair both = Q6_W_vmpyoacc_WVwVh(Q6_W_vmpye_VwVuh(a, b), a, b);
  HVX_Vector high = Q6_V_hi_W(both);
  if (!is_a_signed) high += a >> 31 & b;
  if (!is_b_signed) high += b >> 31 & a;
  return sl_hvx_wide_of(Q6_V_lo_W(both), high);
}

static SL_INLINE sl_hvx_wide sl_hvx_mul64(sl_hvx_wide a, sl_hvx_wide b) {
  const sl_hvx_wide lows = sl_hvx_product(a.low, false, b.low, false);
  return sl_hvx_wide_of(lows.low, lows.high + a.low * b.high + a.high * b.low);
}

static SL_INLINE sl_hvx_wide sl_hvx_add64(sl_hvx_wide a, sl_hvx_wide b) {
  return sl_hvx_wide_of(a.low + b.low, a.high + b.high - sl_hvx_is_below(a.low + b.low, b.low));
}

static SL_INLINE sl_hvx_wide sl_hvx_sub64(sl_hvx_wide a, sl_hvx_wide b) {
  return sl_hvx_wide_of(a.low - b.low, a.high - b.high + sl_hvx_is_below(a.low, b.low));
}

static SL_INLINE sl_hvx_wide sl_hvx_choose64(HVX_Vector test, sl_hvx_wide a, sl_hvx_wide b) {
  return sl_hvx_wide_of(sl_hvx_choose(test, a.low, b.low), sl_hvx_choose(test, a.high, b.high));
}

static SL_INLINE HVX_Vector sl_hvx_equal64(sl_hvx_wide a, sl_hvx_wide b) {
  return (a.low == b.low) & (a.high == b.high);
}

static SL_INLINE HVX_Vector sl_hvx_less64(sl_hvx_wide a, sl_hvx_wide b, bool is_signed) {
  return sl_hvx_choose(a.high == b.high, sl_hvx_is_below(a.low, b.low),
                       is_signed ? a.high < b.high : sl_hvx_is_below(a.high, b.high));
}

static SL_INLINE sl_hvx_wide sl_hvx_min64(sl_hvx_wide a, sl_hvx_wide b, bool is_signed) {
  return sl_hvx_choose64(sl_hvx_less64(a, b, is_signed), a, b);
}

static SL_INLINE sl_hvx_wide sl_hvx_max64(sl_hvx_wide a, sl_hvx_wide b, bool is_signed) {
  return sl_hvx_choose64(sl_hvx_less64(a, b, is_signed), b, a);
}

/// Each count is taken modulo 64.
static SL_INLINE sl_hvx_wide sl_hvx_shr64(sl_hvx_wide a, HVX_Vector count, bool is_signed) {
  const HVX_Vector part = count & 31;
  const HVX_Vector high = is_signed ? a.high >> part : sl_hvx_shift_down(a.high, part);
  const HVX_Vector low = sl_hvx_shift_down(a.low, part) | sl_hvx_shift_up(a.high << 1, 31 - part);
  return sl_hvx_choose64((count & 32) == 0, sl_hvx_wide_of(low, high),
                         sl_hvx_extend(high, is_signed));
}

static SL_INLINE sl_hvx_wide sl_hvx_shl64(sl_hvx_wide a, HVX_Vector count) {
  const HVX_Vector part = count & 31;
  const HVX_Vector carried = sl_hvx_shift_down(sl_hvx_shift_down(a.low, sl_hvx_word(1)), 31 - part);
  const HVX_Vector low = sl_hvx_shift_up(a.low, part);
  return sl_hvx_choose64((count & 32) == 0,
                         sl_hvx_wide_of(low, sl_hvx_shift_up(a.high, part) | carried),
                         sl_hvx_wide_of(sl_hvx_word(0), low));
}

// Division of unsigned words. A divisor of 0 gives 0.

/// A divisor as a multiplier and two shifts, by Granlund and Montgomery's method.
typedef struct {
  int32_t multiplier;
  int32_t first_shift;
  int32_t last_shift;
  int32_t mask;
} sl_hvx_divisor;

static inline sl_hvx_divisor sl_hvx_divisor_for(uint32_t value) {
  const int32_t bits = value <= 1 ? 0 : 32 - __builtin_clz(value - 1);
  const uint64_t excess = ((uint64_t)1 << bits) - value;
  const sl_hvx_divisor divisor = {value == 0 ? 0 : (int32_t)((excess << 32) / value + 1), bits > 0,
                                  bits - (bits > 0), -(value != 0)};
  return divisor;
}

static SL_INLINE HVX_Vector sl_hvx_divide(HVX_Vector a, sl_hvx_divisor by) {
  const HVX_Vector high = sl_hvx_product(a, false, sl_hvx_word(by.multiplier), false).high;
  return Q6_Vuw_vlsr_VuwR(high + Q6_Vuw_vlsr_VuwR(a - high, by.first_shift), by.last_shift) &
         by.mask;
}

/// Long division, for quotients that have at most `bits`.
static SL_INLINE HVX_Vector sl_hvx_divide_lanes(HVX_Vector a, HVX_Vector b, int32_t bits) {
  HVX_Vector quotient = sl_hvx_word(0);
#pragma clang loop unroll(disable) pipeline(disable)
  for (int32_t bit = bits - 1; bit >= 0; bit--) {
    const HVX_Vector goes = ~sl_hvx_is_below(Q6_Vuw_vlsr_VuwR(a, bit), b);
    a -= goes & Q6_Vw_vasl_VwR(b, bit);
    quotient += quotient - goes;
  }
  return quotient & (b != 0);
}

#endif
