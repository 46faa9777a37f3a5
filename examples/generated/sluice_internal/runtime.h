// The rest of sluice.h, which is the file to include. Nothing in this folder is for callers.
#ifndef SLUICE_INTERNAL_RUNTIME_H
#define SLUICE_INTERNAL_RUNTIME_H

#include "context.h"
#include "floats.h"

#ifdef SL_STRICT_FP
#include "strict.h"
#endif

// Only the files of release 0.1 call this, and they have no version to check.
#define sl_begin_call(...) sl_this_file_is_from_an_earlier_release_of_sluice_so_generate_it_again

// At -O3, GCC would spend seconds on each file unrolling this bookkeeping.
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__clang__) && !defined(__CUDACC__)
#define SL_LIMITS_OPTIMIZATION
#pragma GCC push_options
#pragma GCC optimize("O1")
#endif

#include "buffers.h"
// Each of these builds on the last.
#include "access.h"
#include "calls.h"

#ifdef SL_LIMITS_OPTIMIZATION
#pragma GCC pop_options
#endif

#endif
