// Ten frames of examples/lut.pipe in rpcmem, with the table changed before the sixth.
#include <rpcmem.h>

#include "../expect.h"
#include "lut.h"
#include "transport.h"

enum { height = 96, width = 300, pixels = height * width, frames = 10 };

static void *shared(int bytes) {
  return rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, bytes);
}

static void fill_table(int16_t *table, int scale) {
  for (int i = 0; i < 64; i++) table[i] = (int16_t)(scale * (i - 20));
}

static void capture(uint8_t *image, int seed) {
  for (int i = 0; i < pixels; i++) image[i] = (uint8_t)(i * seed + i / 7);
}

int main(int count, char **arguments) {
  if (count < 2) return 1;
  const dsp_state *on_dsp = start_dsp(arguments + 1);
  uint8_t *first = shared(pixels);
  uint8_t *second = shared(pixels);
  int16_t *result = shared(2 * pixels);
  int16_t entries[64];
  fill_table(entries, 3);

  sl_context *ctx = sl_context_create();
  sl_buffer *a = sl_wrap2d(ctx, first, SL_U8, height, width);
  sl_buffer *b = sl_wrap2d(ctx, second, SL_U8, height, width);
  sl_buffer *table = sl_wrap2d(ctx, entries, SL_I16, 8, 8);
  sl_buffer *dst = sl_wrap2d(ctx, result, SL_I16, height, width);
  int first_allocations = 0;
  for (int frame = 0; frame < frames; frame++) {
    capture(sl_host_write(a), 2 * frame + 3);
    capture(sl_host_write(b), 6 * frame + 41);
    if (frame == 5) fill_table(sl_host_write(table), -700);
    EXPECT(lut(ctx, a, b, table, dst) == SL_OK);
    EXPECT(sl_host_read(dst) == result);
    int wrong = 0;
    for (int i = 0; i < pixels; i++)
      wrong += result[i] != entries[first[i] / 32 * 8 + second[i] / 32];
    EXPECT(wrong == 0);
    if (frame == 0) first_allocations = on_dsp->allocations;
  }

  const sl_stats stats = sl_context_stats(ctx);
  EXPECT(stats.table_layouts == 2);
  EXPECT(stats.launches == frames);
  EXPECT(transport.opens == 1 && transport.calls == frames);
  // Only the table is not in shared memory.
  EXPECT(stats.to_device_copies == 2 && stats.to_device_bytes == 2 * sizeof entries);
  EXPECT(stats.to_host_copies == 0 && transport.longest_copy < 1024);
  EXPECT(stats.device_allocations == 1 && on_dsp->allocations == first_allocations);
  EXPECT(on_dsp->threads_that_locked > 0 && on_dsp->locks_held == 0);

  sl_buffer *const buffers[] = {a, b, table, dst};
  for (int i = 0; i < 4; i++) sl_release(buffers[i]);
  sl_context_destroy(ctx);
  EXPECT(transport.closes == 1 && on_dsp->live_allocations == 0);
  stop_dsp();
  return failures;
}
