// Reaches parts of buffers on either side, in seeded random order, beside a plain array.
#include "expect.h"
#include "sluice.h"

// u[y, x] = u[y, x - 1] + table[0], wrapping, `steps` times. The table is cached from `seed`.
sl_status roll(sl_context *ctx, sl_buffer *u, sl_buffer *seed, int32_t steps);

enum { rows = 12, columns = 9, pitch = 11 };

static int32_t memory[rows][pitch];
static int32_t model[rows][columns];
static uint32_t state = 1;

static int below(int limit) {
  state = state * 1664525 + 1013904223;
  return (int)(state >> 16) % limit;
}

static void roll_model(int32_t term) {
  for (int y = 0; y < rows; y++) {
    const int32_t last = model[y][columns - 1];
    for (int x = columns - 1; x >= 0; x--) model[y][x] = (x > 0 ? model[y][x - 1] : last) + term;
  }
}

static void touch_a_part(sl_buffer *u) {
  const int top = below(rows);
  const int left = below(columns);
  const int bottom = top + 1 + below(rows - top < 3 ? rows - top : 3);
  const int right = left + 1 + below(columns - left);
  const sl_part part = sl_narrow(sl_narrow(sl_whole(u), 0, top, bottom), 1, left, right);
  const int kind = below(4);
  if (kind == 3) {
    EXPECT(sl_device_read_part(part) != NULL);
    return;
  }
  EXPECT((kind == 0   ? sl_host_read_part(part)
          : kind == 1 ? sl_host_write_part(part)
                      : sl_host_overwrite_part(part)) == memory);
  for (int y = top; y < bottom; y++) {
    for (int x = left; x < right; x++) {
      if (kind < 2) EXPECT(memory[y][x] == model[y][x]);
      if (kind > 0) memory[y][x] = model[y][x] = below(1000);
    }
  }
}

int main(void) {
  int32_t term = 0;
  sl_context *ctx = sl_context_create();
  const int64_t extents[] = {rows, columns};
  const int64_t strides[] = {pitch, 1};
  sl_buffer *u = sl_wrap(ctx, memory, SL_I32, 2, extents, strides);
  sl_buffer *seed = sl_wrap1d(ctx, &term, SL_I32, 1);
  EXPECT(roll(ctx, u, seed, -1) == SL_ERROR_SHAPE && strstr(sl_error(ctx), "steps >= 0") != NULL);
  EXPECT(sl_context_stats(ctx).launches == 0);
  EXPECT(roll(ctx, u, seed, 1) == SL_OK);

  // A column is one strided copy, and what is overwritten is not fetched first.
  const sl_stats before = sl_context_stats(ctx);
  sl_host_read_part(sl_narrow(sl_whole(u), 1, 2, 3));
  int32_t *start = (int32_t *)sl_host_overwrite_part(sl_narrow(sl_whole(u), 0, 0, 1));
  memset(start, 0, sizeof model[0]);
  EXPECT(sl_context_stats(ctx).to_host_copies == before.to_host_copies + 1);
  EXPECT(sl_context_stats(ctx).to_host_bytes == before.to_host_bytes + (int64_t)rows * 4);

  for (int round = 0; round < 60; round++) {
    for (int count = below(60); count > 0; count--) touch_a_part(u);
    const bool changes_seed = below(3) == 0;
    if (changes_seed) *(int32_t *)sl_host_write(seed) = below(9);
    const int steps = below(4);
    const int64_t launches = sl_context_stats(ctx).launches;
    EXPECT(roll(ctx, u, seed, steps) == SL_OK);
    EXPECT(sl_context_stats(ctx).launches == launches + steps + changes_seed);
    for (int step = 0; step < steps; step++) roll_model(term);
  }
  EXPECT(sl_host_read(u) == memory);
  for (int y = 0; y < rows; y++)
    EXPECT(memcmp(memory[y], model[y], sizeof model[y]) == 0 && memory[y][columns] == 0);
  EXPECT(sl_context_stats(ctx).device_allocations == before.device_allocations);
  sl_release(u);
  sl_release(seed);
  sl_context_destroy(ctx);
  return failures;
}
