// For files that were generated with --strict-fp.
#ifndef SLUICE_INTERNAL_STRICT_H
#define SLUICE_INTERNAL_STRICT_H

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error "This file was generated with --strict-fp, and cannot be built with -ffast-math"
#endif

// SL_OPAQUE hides where a float came from, so that no flag can fuse that product into a sum.
#if defined(__GNUC__) && defined(__SSE2_MATH__)
#define SL_OPAQUE(variable) __asm__("" : "+x"(variable))
#elif defined(__GNUC__) && defined(__aarch64__)
#define SL_OPAQUE(variable) __asm__("" : "+w"(variable))
#elif defined(__GNUC__) && defined(__hexagon__)
#define SL_OPAQUE(variable) __asm__("" : "+r"(variable))
#else
#define SL_OPAQUE(variable) sl_touch((volatile char *)&(variable), sizeof(variable))
static inline void sl_touch(volatile char *memory, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) memory[i] = memory[i];
}
#endif

#endif
