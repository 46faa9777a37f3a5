// Stands in for CUDA's header of the same name.
#ifndef SLUICE_EMULATED_CUDA_FP16_H
#define SLUICE_EMULATED_CUDA_FP16_H

#include "sluice.h"

typedef struct {
  sl_f16 bits;
} __half;

static inline __half __ushort_as_half(unsigned short bits) {
  const __half half = {bits};
  return half;
}
static inline unsigned short __half_as_ushort(__half half) { return half.bits; }
static inline float __half2float(__half half) { return sl_f16_to_float(half.bits); }
static inline __half __float2half_rn(float value) {
  return __ushort_as_half(sl_f16_from_float(value));
}
static inline __half __double2half(double value) {
  return __ushort_as_half(sl_f16_from_double(value));
}

#endif
