// Fits a GPU's launches to the sizes of a call.
#ifndef SLUICE_INTERNAL_GPU_SHAPES_H
#define SLUICE_INTERNAL_GPU_SHAPES_H

/// How many of a block's 256 threads share each row, if a row is `runs` loads long. It is more than
/// a warp only if the rows are too few to fill the device.
static inline int32_t sl_row_threads(int64_t rows, int32_t runs) {
  int32_t threads = 1;
  while (threads < 32 && threads < runs) threads *= 2;
  while (threads < 256 && threads * 4 < runs && rows < 65536 / threads) threads *= 2;
  return threads;
}

/// Each of the blocks whose work is shared has a counter.
#define SL_COUNTER_BYTES (128 * sizeof(uint32_t))

/// How many blocks share the work of each of `blocks`, which has `points` to reduce. Together they
/// are at most 1024.
static inline int32_t sl_segments(int64_t blocks, int64_t points) {
  if (blocks == 0 || blocks >= 128 || points < 16384) return 1;
  return (int32_t)(points / 8192 < 1024 / blocks ? points / 8192 : 1024 / blocks);
}

/// How many blocks take turns with the tiles of a kernel that has totals. Even with none, one must
/// write the results.
static inline int32_t sl_blocks_for(int64_t tiles) {
  return tiles < 1 ? 1 : tiles < 1024 ? (int32_t)tiles : 1024;
}

/// How much of an axis a tile takes, from `most` down by halves, so that with `others` tiles along
/// the other axes there are blocks enough to fill the device more than once.
static inline int32_t sl_share_out(int32_t extent, int64_t others, int32_t least, int32_t most) {
  while (most > least && (extent <= most / 2 || (others < 768 && others * extent / most < 768)))
    most /= 2;
  return most;
}

/// The least power of two that holds `count`, within limits that are powers of two.
static inline int32_t sl_fit(int64_t count, int32_t least, int32_t most) {
  while (least < most && least < count) least *= 2;
  return least;
}

#endif
