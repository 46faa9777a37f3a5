// Atomic sums of floats, with IEEE 754's results on every architecture, and a count of blocks.
#ifndef SLUICE_INTERNAL_CUDA_ATOMICS_H
#define SLUICE_INTERNAL_CUDA_ATOMICS_H

/// atomicAdd flushes subnormals in global memory. From 2^-101 up, a term absorbs any subnormal and
/// cannot cancel down to one, so only smaller terms need the loop.
static __device__ inline void sl_atomic_add(float *total, float term) {
  if (fabsf(term) >= 4e-31f) {
    atomicAdd(total, term);
    return;
  }
  unsigned seen = __float_as_uint(*(volatile float *)total);
  unsigned expected;
  do {
    expected = seen;
    const unsigned sum = __float_as_uint(__uint_as_float(expected) + term);
    if (sum != expected) seen = atomicCAS((unsigned *)total, expected, sum);
  } while (seen != expected);
}

static __device__ inline void sl_atomic_add(double *total, double term) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600
  unsigned long long seen = 0;
  unsigned long long expected;
  do {
    expected = seen;
    const double sum = __longlong_as_double((long long)expected) + term;
    seen = atomicCAS((unsigned long long *)total, expected,
                     (unsigned long long)__double_as_longlong(sum));
  } while (seen != expected);
#else
  atomicAdd(total, term);
#endif
}

/// Whether this block is the last of `blocks` to get here. It then sees all that they have stored,
/// and the counter is 0 again.
static __device__ inline bool sl_is_last_block(uint32_t *counter, int32_t blocks) {
  __threadfence();
  __syncthreads();
  const unsigned last = (unsigned)blocks - 1;
  const bool is_last = __syncthreads_or(threadIdx.x == 0 && atomicInc(counter, last) == last);
  __threadfence();
  return is_last;
}

#endif
