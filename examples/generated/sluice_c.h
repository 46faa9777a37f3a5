// The `c` target: hints for the compiler. Kernels work in the caller's memory.
#ifndef SLUICE_C_H
#define SLUICE_C_H

// Kernels enable no floating-point trap. Unless GCC knows, it will not vectorise a choice of
// floats.
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__clang__)
#pragma GCC optimize("no-trapping-math")
#endif

#include <math.h>

#include "sluice.h"

#define SL_PRAGMA(text) _Pragma(#text)

#ifdef _OPENMP
#define SL_PARALLEL_FOR(is_worthwhile) SL_PRAGMA(omp parallel for schedule(dynamic) if (is_worthwhile))
#define SL_ONE_THREAD_AT_A_TIME SL_PRAGMA(omp critical(sluice))
#else
#define SL_PARALLEL_FOR(is_worthwhile)
#define SL_ONE_THREAD_AT_A_TIME
#endif

// The rounds of the loop are independent. Clang would warn of each loop that it then leaves scalar.
#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
#define SL_VECTORIZE SL_PRAGMA(clang loop vectorize(assume_safety))
#elif defined(__GNUC__)
#define SL_VECTORIZE SL_PRAGMA(GCC ivdep)
#else
#define SL_VECTORIZE
#endif

#ifdef __GNUC__
#define SL_UNROLL SL_PRAGMA(GCC unroll 8)
#define SL_ALWAYS_INLINE inline __attribute__((always_inline))
#define SL_ALIGNED __attribute__((aligned(64)))
#else
#define SL_UNROLL
#define SL_ALWAYS_INLINE inline
#define SL_ALIGNED
#endif

/// For n from -126 to 127.
static inline float sl_power_of_two(int32_t n) { return sl_float_of((uint32_t)(n + 127) << 23); }

#endif
