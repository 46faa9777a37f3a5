// What a build of `hvx` kernels needs, and hints for the compiler.
#ifndef SLUICE_INTERNAL_HVX_KERNELS_H
#define SLUICE_INTERNAL_HVX_KERNELS_H

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

#if __HVX_LENGTH__ != 128
#error "Build with -mhvx -mhvx-length=128b"
#endif

// Clang's RDF pass can lose a register across a call that only some paths make. No pragma turns it
// off, and no macro tells whether it is off, so the build has to say.
#if defined(__OPTIMIZE__) && __clang_major__ < 21 && !defined(SL_RDF_OPT_IS_OFF)
#error "This Clang can miscompile kernels: build with -mllvm -rdf-opt=false -DSL_RDF_OPT_IS_OFF"
#endif

// Inlined, a kernel's loops would compete for registers with the code that calls it.
#define SL_KERNEL __attribute__((noinline))
// Without optimisation, each inlined call would keep its own vectors on the stack.
#ifdef __OPTIMIZE__
#define SL_INLINE inline __attribute__((always_inline))
#else
#define SL_INLINE inline
#endif
#define SL_RARELY(condition) __builtin_expect(condition, 0)

/// A loop loads a little past both ends of a line buffer, and uses none of that.
enum { SL_HVX_LINE_MARGIN = 64 * 128 };

#endif
