// GCC's options for the kernels of `c`. They come first, so that they hold for all that is inlined.
#ifndef SLUICE_INTERNAL_C_OPTIONS_H
#define SLUICE_INTERNAL_C_OPTIONS_H

// Kernels enable no floating-point trap, and read no errno. Unless GCC knows, it will not vectorise
// a choice of floats or a square root. Jump threading turns a clamp back into branches. A short
// loop that straddles two cache lines is a third slower. A memset is slow to start, and most of
// what kernels clear is a few vectors. Loops that are jammed together may lose their vectors.
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__clang__)
#pragma GCC optimize("no-trapping-math", "no-math-errno", "no-thread-jumps", "align-loops=64")
#pragma GCC optimize("no-tree-loop-distribute-patterns", "no-loop-unroll-and-jam")
// Releases of GCC 12 to 14 crash if they put an aligned load straight into a masked min or max of
// bytes or shorts. This leaves that to a later pass, which knows which operand may be in memory.
#if defined(__AVX512BW__) && __GNUC__ >= 12 && __GNUC__ <= 14
#pragma GCC optimize("no-tree-ter")
#endif
#endif

// Compilers hold back from AVX-512, because some processors slow their clock for it. To leave the
// choice to them, build with -DSL_WIDE_VECTORS=0.
#ifndef SL_WIDE_VECTORS
#ifdef __AVX512BW__
#define SL_WIDE_VECTORS 1
#else
#define SL_WIDE_VECTORS 0
#endif
#endif
#if SL_WIDE_VECTORS && __GNUC__ >= 8 && !defined(__clang__)
#pragma GCC target("prefer-vector-width=512")
#endif

#endif
