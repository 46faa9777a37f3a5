// When tables.pipe lays its tables out, where it puts them, and how it uses the hooks.
#include "tables.h"
#include "../expect.h"
#include "dsp_rules.h"
#include "sluice_hvx.h"

enum { height = 400, width = 70, pixels = height * width, frames = 10, vtcm_bytes = 8192 };

static uint8_t source[pixels];
static int16_t result[pixels];
static int16_t entries[2048];
static sl_context *ctx;
static sl_buffer *a;
static sl_buffer *d;

static void fill_entries(int16_t *table, int scale) {
  for (int i = 0; i < 2048; i++) table[i] = (int16_t)(scale * i);
}

static bool result_is(int scale, int offset) {
  bool holds = sl_host_read(d) == result;
  for (int i = 0; i < pixels; i++) holds &= result[i] == (int16_t)(scale * source[i] + offset);
  memset(sl_host_write(d), 0, sizeof result);
  return holds;
}

static int64_t new_layouts(void) {
  static int64_t before;
  const int64_t count = (int64_t)sl_context_stats(ctx).table_layouts - before;
  before += count;
  return count;
}

static void check_layouts(void) {
  fill_entries(entries, 3);
  sl_buffer *table = sl_wrap2d(ctx, entries, SL_I16, 16, 16);
  for (int frame = 0; frame < frames; frame++) {
    if (frame == 5) fill_entries(sl_host_write(table), -700);
    EXPECT(small(ctx, a, table, d) == SL_OK && result_is(frame < 5 ? 3 : -700, 0));
  }
  EXPECT(new_layouts() == 2);
  for (int frame = 0; frame < frames; frame++)
    EXPECT(computed(ctx, a, 300 + frame / 5, d) == SL_OK && result_is(300 + frame / 5, 0));
  EXPECT(new_layouts() == 2);
  sl_release(table);
}

static bool is_zero(const uint8_t *bytes, int count) {
  return bytes[0] == 0 && memcmp(bytes, bytes + 1, (size_t)count - 1) == 0;
}

static void check_vtcm(void) {
  fill_entries(entries, 11);
  sl_buffer *table = sl_wrap1d(ctx, entries, SL_I16, 2048);
  uint8_t *vtcm = memset(malloc(vtcm_bytes), 0, vtcm_bytes);
  the_vtcm = (pretended_vtcm){.start = (uintptr_t)vtcm, .bytes = vtcm_bytes};
  EXPECT(large(ctx, a, table, d) == SL_OK && result_is(88, 33));
  EXPECT(sl_hvx_use_vtcm(ctx, vtcm, 4096) == SL_OK);
  EXPECT(large(ctx, a, table, d) == SL_OK && result_is(88, 33) && is_zero(vtcm, vtcm_bytes));
  EXPECT(sl_hvx_use_vtcm(ctx, vtcm, vtcm_bytes) == SL_OK);
  EXPECT(large(ctx, a, table, d) == SL_OK && result_is(88, 33));
  EXPECT(the_vtcm.gathers > 0);
  // Only vgather writes after the table.
  EXPECT(!is_zero(vtcm + 4096, 128));
  EXPECT(sl_hvx_use_vtcm(ctx, NULL, 0) == SL_OK);
  free(vtcm);
  EXPECT(large(ctx, a, table, d) == SL_OK && result_is(88, 33));
  EXPECT(sl_hvx_use_vtcm(ctx, source + 1 - (uintptr_t)source % 2, 128) == SL_ERROR_ARGUMENT);
  sl_release(table);
}

static int locks;
static int unlocks;
static int refusal;

static int lock(void *user) {
  (void)user;
  locks++;
  return refusal;
}

static void unlock(void *user) {
  (void)user;
  unlocks++;
}

static void spread(void *user, void (*work)(void *, int32_t), void *job, int32_t count) {
  *(int32_t *)user = count;
  while (count-- > 0) work(job, count);
}

static void check_hooks(void) {
  int32_t workers = 0;
  const sl_hvx_hooks hooks = {lock, unlock, spread, 3, &workers};
  EXPECT(sl_hvx_use_hooks(ctx, &hooks) == SL_OK);
  EXPECT(computed(ctx, a, 301, d) == SL_OK && result_is(301, 0));
  EXPECT(workers == 3 && locks == 3 && unlocks == 3);
  refusal = -1;
  EXPECT(computed(ctx, a, 301, d) == SL_ERROR_NO_DEVICE && unlocks == 3);
}

int main(void) {
  for (int i = 0; i < pixels; i++) source[i] = (uint8_t)(7 * i + i / 256);
  ctx = sl_context_create();
  a = sl_wrap2d(ctx, source, SL_U8, height, width);
  d = sl_wrap2d(ctx, result, SL_I16, height, width);
  check_layouts();
  check_vtcm();
  check_hooks();
  sl_release(a);
  sl_release(d);
  sl_context_destroy(ctx);
  return failures;
}
