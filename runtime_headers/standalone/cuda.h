// Memory on `cuda`.
#ifndef SLUICE_STANDALONE_CUDA_H
#define SLUICE_STANDALONE_CUDA_H

#include <cuda_runtime.h>
#include <math.h>
#include <string.h>

#include "basics.h"

typedef cudaError_t sl_status;

#define SL_ALIGNMENT 256

typedef struct {
  void *data;
  cudaStream_t stream;
} sl_memory;

static inline sl_memory sl_region(sl_memory scratch, const size_t *offsets, int number) {
  const size_t skipped = (0 - (uintptr_t)scratch.data) % SL_ALIGNMENT;
  return {(char *)scratch.data + skipped + offsets[number], scratch.stream};
}

static inline bool sl_is_same(sl_memory a, sl_memory b) { return a.data == b.data; }

/// With no source, it writes zeros.
static inline sl_status sl_copy_rows(sl_memory to, sl_rows to_rows, const sl_memory *from,
                                     sl_rows from_rows, size_t width, size_t height) {
  char *first = (char *)to.data + to_rows.offset;
  if (from == NULL)
    return height == 1 ? cudaMemsetAsync(first, 0, width, to.stream)
                       : cudaMemset2DAsync(first, to_rows.pitch, 0, width, height, to.stream);
  const char *source = (const char *)from->data + from_rows.offset;
  return height == 1 ? cudaMemcpyAsync(first, source, width, cudaMemcpyDeviceToDevice, to.stream)
                     : cudaMemcpy2DAsync(first, to_rows.pitch, source, from_rows.pitch, width,
                                         height, cudaMemcpyDeviceToDevice, to.stream);
}

static inline sl_status sl_read(void *to, sl_memory from, size_t offset, size_t bytes) {
  const cudaError_t error =
      cudaMemcpyAsync(to, (char *)from.data + offset, bytes, cudaMemcpyDeviceToHost, from.stream);
  return error != cudaSuccess ? error : cudaStreamSynchronize(from.stream);
}

#endif
