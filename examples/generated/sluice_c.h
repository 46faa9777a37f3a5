// The `c` target: hints for the compiler. Kernels work in the caller's memory.
#ifndef SLUICE_C_H
#define SLUICE_C_H

#include <math.h>

#include "sluice.h"

#define SL_PRAGMA(text) _Pragma(#text)

#ifdef _OPENMP
#define SL_PARALLEL_FOR(is_worthwhile) SL_PRAGMA(omp parallel for schedule(dynamic) if (is_worthwhile))
#else
#define SL_PARALLEL_FOR(is_worthwhile)
#endif

// Clang vectorises unasked, and warns when it is asked and cannot.
#if defined(__GNUC__) && !defined(__clang__)
#define SL_VECTORIZE SL_PRAGMA(GCC ivdep)
#else
#define SL_VECTORIZE
#endif

#ifdef __GNUC__
#define SL_UNROLL SL_PRAGMA(GCC unroll 8)
#define SL_ALWAYS_INLINE inline __attribute__((always_inline))
#else
#define SL_UNROLL
#define SL_ALWAYS_INLINE inline
#endif

#endif
