// What the host code of `cuda` and `opencl` shares: fitting reductions to the sizes of a call.
#ifndef SLUICE_GPU_H
#define SLUICE_GPU_H

#include "sluice.h"

/// How many of a block's 256 threads share each row, if a row is `runs` loads long. It is more than
/// a warp only if the rows are too few to fill the device.
static inline int32_t sl_row_threads(int64_t rows, int32_t runs) {
  int32_t threads = 1;
  while (threads < 32 && threads < runs) threads *= 2;
  while (threads < 256 && threads * 8 <= runs && rows < 65536 / threads) threads *= 2;
  return threads;
}

/// How many blocks share the work of each of `blocks`, which has `points` to reduce. Together they
/// are at most 1024.
static inline int32_t sl_segments(int64_t blocks, int64_t points) {
  if (blocks == 0 || blocks >= 128 || points < 131072) return 1;
  return (int32_t)(points / 32768 < 1024 / blocks ? points / 32768 : 1024 / blocks);
}

/// Device memory for the next kernels' own use. They run one at a time, so all share the context's.
static inline sl_status sl_scratch(sl_context *ctx, int32_t bytes, void **memory) {
  sl_memory *spare = &ctx->spare[SL_DEVICE - 1];
  SL_TRY(sl_reserve(ctx, spare, SL_DEVICE, (size_t)bytes));
  *memory = spare->data;
  return SL_OK;
}

#endif
