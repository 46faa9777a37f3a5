// Moves a thread's run of neighbouring elements between its registers and memory. A run that is
// whole and aligned goes in vectors of up to 16 bytes, and any other element by element.
#ifndef SLUICE_INTERNAL_CUDA_RUNS_H
#define SLUICE_INTERNAL_CUDA_RUNS_H

#include <stdint.h>
#include <string.h>

template <int bytes>
struct sl_vector;
template <>
struct sl_vector<1> {
  using type = uint8_t;
};
template <>
struct sl_vector<2> {
  using type = uint16_t;
};
template <>
struct sl_vector<4> {
  using type = uint32_t;
};
template <>
struct sl_vector<8> {
  using type = uint2;
};
template <>
struct sl_vector<16> {
  using type = uint4;
};

/// The most elements that divide a run into equal vectors.
template <class T, int length>
constexpr int sl_piece = (length & -length) * sizeof(T) < 16 ? length & -length : 16 / sizeof(T);

/// `from` must be aligned for vectors of `piece` elements.
template <int piece, class T, int length>
__device__ __forceinline__ void sl_load_aligned(T (&run)[length], const T *from) {
  using vector = typename sl_vector<piece * sizeof(T)>::type;
#pragma unroll
  for (int i = 0; i < length; i += piece) {
    const vector value = *reinterpret_cast<const vector *>(from + i);
    memcpy(static_cast<void *>(run + i), &value, sizeof value);
  }
}

template <int piece, class T, int length>
__device__ __forceinline__ void sl_store_aligned(T *to, const T (&run)[length]) {
  using vector = typename sl_vector<piece * sizeof(T)>::type;
#pragma unroll
  for (int i = 0; i < length; i += piece) {
    vector value;
    memcpy(&value, run + i, sizeof value);
    *reinterpret_cast<vector *>(to + i) = value;
  }
}

/// Loads the first `count` points, `stride` elements apart, and sets the rest of the run to 0.
template <int channels = 1, class T, int length>
__device__ __forceinline__ void sl_load(T (&run)[length], const T *from,
                                        int count = length / channels, int64_t stride = channels) {
  constexpr int piece = sl_piece<T, length>;
  if (count >= length / channels && stride == channels &&
      reinterpret_cast<uintptr_t>(from) % (piece * sizeof(T)) == 0)
    return sl_load_aligned<piece>(run, from);
#pragma unroll
  for (int i = 0; i < length; i++)
    run[i] = i / channels < count ? from[i / channels * stride + i % channels] : T();
}

/// Stores the first `count` points, `stride` elements apart.
template <int channels = 1, class T, int length>
__device__ __forceinline__ void sl_store(T *to, const T (&run)[length], int count,
                                         int64_t stride = channels) {
  constexpr int piece = sl_piece<T, length>;
  if (count >= length / channels && stride == channels &&
      reinterpret_cast<uintptr_t>(to) % (piece * sizeof(T)) == 0)
    return sl_store_aligned<piece>(to, run);
#pragma unroll
  for (int i = 0; i < length; i++) {
    if (i / channels < count) to[i / channels * stride + i % channels] = run[i];
  }
}

#endif
