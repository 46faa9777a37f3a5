// Fits a GPU's reductions to the sizes of a call.
#ifndef SLUICE_INTERNAL_GPU_SHAPES_H
#define SLUICE_INTERNAL_GPU_SHAPES_H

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

#endif
