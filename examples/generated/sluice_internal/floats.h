// The bits of floats, and halves.
#ifndef SLUICE_INTERNAL_FLOATS_H
#define SLUICE_INTERNAL_FLOATS_H

typedef union {
  float value;
  uint32_t bits;
} sl_float_bits;

static inline uint32_t sl_bits_of(float value) {
  const sl_float_bits both = {value};
  return both.bits;
}

static inline float sl_float_of(uint32_t bits) {
  sl_float_bits both;
  both.bits = bits;
  return both.value;
}

// These choose among finished values, and so can be vectorised.

static inline float sl_f16_to_float(sl_f16 half) {
  const int32_t magnitude = half & 0x7FFF;
  const uint32_t subnormal = sl_bits_of((float)magnitude * (1.0f / 16777216));
  const uint32_t normal = (uint32_t)((magnitude << 13) + 0x38000000);
  const uint32_t large = normal | (magnitude >= 0x7C00 ? 0x7F800000u : 0);
  return sl_float_of((magnitude >= 0x400 ? large : subnormal) | (half & 0x8000u) << 16);
}

static inline sl_f16 sl_f16_from_float(float value) {
  const uint32_t bits = sl_bits_of(value);
  const int32_t magnitude = (int32_t)(bits & 0x7FFFFFFFu);
  // The last place of 0.5 is that of a subnormal half, so the addition rounds to it.
  const uint32_t subnormal = sl_bits_of(sl_float_of((uint32_t)magnitude) + 0.5f) - 0x3F000000u;
  const int32_t rounded = (magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  const uint32_t normal = (uint32_t)(rounded < 0x7C00 ? rounded : 0x7C00);
  const uint32_t large = normal | (magnitude > 0x7F800000 ? 0x200u : 0);
  return (sl_f16)((magnitude < 0x38800000 ? subnormal : large) | (bits >> 16 & 0x8000u));
}

static inline sl_f16 sl_f16_from_double(double value) {
  // Rounding to odd on the way through float keeps the second rounding right.
  const float nearest = (float)value;
  uint32_t bits = sl_bits_of(nearest);
  if ((double)nearest < value || (double)nearest > value)
    bits = (((double)nearest > value) == (value > 0) ? bits - 1 : bits) | 1;
  return sl_f16_from_float(sl_float_of(bits));
}

#endif
