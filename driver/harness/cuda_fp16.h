// Stands in for CUDA's header of the same name.
#ifndef SLUICE_EMULATED_CUDA_FP16_H
#define SLUICE_EMULATED_CUDA_FP16_H

#include <stdint.h>

// A copy apart, since the file that includes this may have the runtime's, its own, or none.
namespace sl_emulated {
using sl_f16 = uint16_t;
#pragma push_macro("SLUICE_INTERNAL_FLOATS_H")
#undef SLUICE_INTERNAL_FLOATS_H
#include "sluice_internal/floats.h"
#pragma pop_macro("SLUICE_INTERNAL_FLOATS_H")
}  // namespace sl_emulated

typedef struct {
  uint16_t bits;
} __half;

static inline __half __ushort_as_half(unsigned short bits) {
  const __half half = {bits};
  return half;
}
static inline unsigned short __half_as_ushort(__half half) { return half.bits; }
static inline float __half2float(__half half) { return sl_emulated::sl_f16_to_float(half.bits); }
static inline __half __float2half_rn(float value) {
  return __ushort_as_half(sl_emulated::sl_f16_from_float(value));
}
static inline __half __double2half(double value) {
  return __ushort_as_half(sl_emulated::sl_f16_from_double(value));
}

typedef struct {
  __half x, y;
} __half2;

static inline __half2 __halves2half2(__half low, __half high) {
  const __half2 pair = {low, high};
  return pair;
}
static inline __half __low2half(__half2 pair) { return pair.x; }
static inline __half __high2half(__half2 pair) { return pair.y; }

// A double holds each result exactly, so these round once, as the hardware does.
#define SL_HALF2_OPERATION(name, op)                                                      \
  static inline __half2 name(__half2 a, __half2 b) {                                      \
    return __halves2half2(__double2half((double)__half2float(a.x) op __half2float(b.x)),  \
                          __double2half((double)__half2float(a.y) op __half2float(b.y))); \
  }
SL_HALF2_OPERATION(__hadd2_rn, +)
SL_HALF2_OPERATION(__hsub2_rn, -)
SL_HALF2_OPERATION(__hmul2_rn, *)

#endif
