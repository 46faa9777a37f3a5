// What the kernels of `c` use: hints for the compiler, threads, and halves in vectors.
#ifndef SLUICE_INTERNAL_C_KERNELS_H
#define SLUICE_INTERNAL_C_KERNELS_H

#include <math.h>
#include <string.h>

// A square root that may write errno is a call. GCC has settled that by now, whatever its pragma
// says.
#ifdef __GNUC__
__typeof__(sqrtf) sqrtf __attribute__((const));
__typeof__(sqrt) sqrt __attribute__((const));
#endif

#define SL_PRAGMA(text) _Pragma(#text)

#ifdef _OPENMP
#include <omp.h>
#define SL_MOST_THREADS omp_get_max_threads()
#define SL_THREAD ((size_t)omp_get_thread_num())
/// Where tiles are many, a thread takes several neighbours at a time.
#define SL_PARALLEL_FOR(tiles) \
  SL_PRAGMA(omp parallel for schedule(dynamic, 1 + (tiles) / (32 * SL_MOST_THREADS)) if ((tiles) > 1))
#define SL_ONE_THREAD_AT_A_TIME SL_PRAGMA(omp critical(sluice))
#else
#define SL_MOST_THREADS 1
#define SL_THREAD ((size_t)0)
#define SL_PARALLEL_FOR(tiles)
#define SL_ONE_THREAD_AT_A_TIME
#endif

// A temporary has room for so many strips, and a strip takes that part of it.
#define SL_STRIPS_AT_ONCE(strips) ((strips) < SL_MOST_THREADS ? (strips) : SL_MOST_THREADS)
#define SL_STRIP_PART(strip, strips) ((strips) <= SL_MOST_THREADS ? (strip) : (int64_t)SL_THREAD)

// The iterations of the loop are independent. Clang would warn of each loop that it then leaves
// scalar.
#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
#define SL_VECTORIZE SL_PRAGMA(clang loop vectorize(assume_safety))
#elif defined(__GNUC__)
#define SL_VECTORIZE SL_PRAGMA(GCC ivdep)
#else
#define SL_VECTORIZE
#endif

// The same, for a loop of which that many iterations fill the widest vectors. SL_WIDE marks its
// kernel.
#if SL_WIDE_VECTORS && defined(__clang__)
#define SL_VECTORIZE_BY(lanes)                                                             \
  SL_PRAGMA(clang loop vectorize(assume_safety) vectorize_width(lanes) interleave_count(1) \
                unroll(disable))
#define SL_WIDE __attribute__((min_vector_width(512)))
#else
#define SL_VECTORIZE_BY(lanes) SL_VECTORIZE
#define SL_WIDE
#endif

// The same, for a loop between `from` and `to`. Those are a row's whole vectors, and then one that
// overlaps them and ends with the row, so that no columns are left for scalar code.
#define SL_VECTORIZE_ROW(from, to, start, end, lanes)                                      \
  for (int32_t(from) = (start),                                                            \
      (to) = (end) - ((from) + (int64_t)(lanes) > (end) ? 0 : ((end) - (from)) % (lanes)); \
       (from) < (to); (from) = (to) < (end) ? (end) - (lanes) : (end), (to) = (end))       \
  SL_VECTORIZE_BY(lanes)

// The same, for a loop that has just that many, or only a few times more. A compiler would write
// out a short one before it looks for vectors. GCC does not if it may write out only half.
#if defined(__clang__)
#define SL_VECTORIZE_ALL(lanes)                                                            \
  SL_PRAGMA(clang loop vectorize(assume_safety) vectorize_width(lanes) interleave_count(1) \
                unroll(disable))
#elif __GNUC__ >= 8
#define SL_VECTORIZE_ALL(lanes) SL_VECTORIZE SL_PRAGMA(GCC unroll(lanes) / 2)
#else
#define SL_VECTORIZE_ALL(lanes) SL_VECTORIZE
#endif

// The same two, for a loop that only some compilers or processors can vectorise.
#define SL_INDEPENDENT_BY(lanes) SL_VECTORIZE_BY(lanes)
#define SL_INDEPENDENT_ALL(lanes) SL_VECTORIZE_ALL(lanes)

// The same, for a loop that is mostly look-ups. GCC, and Clang with AVX-512, would gather, which is
// slower than plain loads.
#if defined(__clang__) && defined(__AVX512F__)
#define SL_LOOKS_UP SL_PRAGMA(clang loop vectorize(disable))
#elif defined(__clang__)
#define SL_LOOKS_UP SL_VECTORIZE
#elif defined(__GNUC__) && defined(_OPENMP)
#define SL_LOOKS_UP SL_PRAGMA(omp simd simdlen(1))
#else
#define SL_LOOKS_UP
#endif

// The same, for one so short that counting its iterations is much of its work.
#if defined(__clang__) && defined(__AVX512F__)
#define SL_LOOKS_UP_BY(iterations) \
  SL_PRAGMA(clang loop vectorize(assume_safety) vectorize_width(1) interleave_count(iterations))
#else
#define SL_LOOKS_UP_BY(iterations) SL_LOOKS_UP
#endif

#ifdef __GNUC__
#define SL_UNROLL_BY(iterations) SL_PRAGMA(GCC unroll iterations)
#define SL_PREFETCH(address) __builtin_prefetch(address)
#define SL_ALWAYS_INLINE inline __attribute__((always_inline))
#define SL_ALIGNED __attribute__((aligned(64)))
#define SL_IS_ALIGNED(pointer) ((pointer) = __builtin_assume_aligned(pointer, 64))
#else
#define SL_UNROLL_BY(iterations)
#define SL_PREFETCH(address) (void)(address)
#define SL_ALWAYS_INLINE inline
#define SL_ALIGNED
#define SL_IS_ALIGNED(pointer) (void)(pointer)
#endif
#define SL_UNROLL SL_UNROLL_BY(8)

// Clang writes out a loop that is sure to be short, and then keeps its totals in memory.
#ifdef __clang__
#define SL_KEEP_ROLLED SL_PRAGMA(clang loop unroll(disable))
#else
#define SL_KEEP_ROLLED
#endif

// A kernel has two callers. GCC would otherwise compile it again for each.
#if defined(__GNUC__) && !defined(__clang__)
#define SL_C_KERNEL SL_WIDE __attribute__((noinline, noclone))
#else
#define SL_C_KERNEL SL_WIDE
#endif

// A part of a kernel that needs all of the registers. Clang, if it inlines several, keeps the
// pointers of their loops in memory.
#if defined(__clang__)
#define SL_C_PART SL_WIDE __attribute__((noinline))
#else
#define SL_C_PART SL_ALWAYS_INLINE
#endif

static SL_ALWAYS_INLINE void sl_prefetch(const void *start, int32_t bytes) {
  for (int32_t line = 0; line < bytes; line += 64) SL_PREFETCH((const char *)start + line);
}

// Interleaves the two halves of a block of 16 by 16. Four times over, that transposes it.
static SL_ALWAYS_INLINE void sl_riffle(char *restrict to, const char *restrict from, size_t size) {
  SL_VECTORIZE
  for (size_t i = 0; i < 128; i++) {
    memcpy(to + 2 * i * size, from + i * size, size);
    memcpy(to + (2 * i + 1) * size, from + (128 + i) * size, size);
  }
}

// Fills `rows` by `columns` of `to`. Strides count elements, which have `size` bytes, at most 4.
static SL_ALWAYS_INLINE void sl_transpose(void *to, int64_t to_stride, const void *from,
                                          int64_t from_stride, int32_t rows, int32_t columns,
                                          size_t size) {
  const int64_t bytes = (int64_t)size;
  char *const target = (char *)to;
  const char *const source = (const char *)from;
  if (rows < 16 || columns < 16) {
    for (int32_t y = 0; y < rows; y++) {
      for (int32_t x = 0; x < columns; x++)
        memcpy(target + (y * to_stride + x) * bytes, source + (x * from_stride + y) * bytes, size);
    }
    return;
  }
  // The last block each way overlaps the one before.
  for (int32_t down = 0; down < rows; down += 16) {
    for (int32_t across = 0; across < columns; across += 16) {
      const int32_t y = down < rows - 16 ? down : rows - 16;
      const int32_t x = across < columns - 16 ? across : columns - 16;
      SL_ALIGNED char block[256 * 4];
      SL_ALIGNED char other[256 * 4];
      for (int32_t i = 0; i < 16; i++)
        memcpy(block + 16 * size * (size_t)i, source + ((x + i) * from_stride + y) * bytes,
               16 * size);
      sl_riffle(other, block, size);
      sl_riffle(block, other, size);
      sl_riffle(other, block, size);
      sl_riffle(block, other, size);
      for (int32_t i = 0; i < 16; i++)
        memcpy(target + ((y + i) * to_stride + x) * bytes, block + 16 * size * (size_t)i,
               16 * size);
    }
  }
}

// Two instructions are not worth <immintrin.h>, which takes longer to compile than most kernels.
#if defined(__F16C__) && defined(__GNUC__)
#if SL_WIDE_VECTORS && defined(__AVX512F__)
#define SL_F16_LANES 16
#else
#define SL_F16_LANES 8
#endif
typedef float sl_float_lanes __attribute__((vector_size(4 * SL_F16_LANES), aligned(4), may_alias));
typedef short sl_f16_lanes __attribute__((vector_size(2 * SL_F16_LANES), aligned(2), may_alias));
#endif

static SL_ALWAYS_INLINE void sl_floats_from_f16(float *floats, const sl_f16 *halves,
                                                int32_t count) {
  int32_t i = 0;
#ifdef SL_F16_LANES
  for (; i + SL_F16_LANES <= count; i += SL_F16_LANES) {
    sl_float_lanes wide;
    __asm__("vcvtph2ps {%1, %0|%0, %1}" : "=x"(wide) : "x"(*(const sl_f16_lanes *)&halves[i]));
    *(sl_float_lanes *)&floats[i] = wide;
  }
#endif
  for (; i < count; i++) floats[i] = sl_f16_to_float(halves[i]);
}

static SL_ALWAYS_INLINE void sl_f16_from_floats(sl_f16 *halves, const float *floats,
                                                int32_t count) {
  int32_t i = 0;
#ifdef SL_F16_LANES
  for (; i + SL_F16_LANES <= count; i += SL_F16_LANES) {
    sl_f16_lanes narrow;
    // Mode 0 rounds to the nearest.
    __asm__("vcvtps2ph {$0, %1, %0|%0, %1, 0}"
            : "=x"(narrow)
            : "x"(*(const sl_float_lanes *)&floats[i]));
    *(sl_f16_lanes *)&halves[i] = narrow;
  }
#endif
  for (; i < count; i++) halves[i] = sl_f16_from_float(floats[i]);
}

#endif
