// gathers.pipe on hvx, with room in VTCM for more and more of its tables. The same file compiled
// for the c target gives what is expected.
#include "hvx/gathers.h"
#include "../expect.h"
#include "dsp_rules.h"
#include "plain/gathers.h"
#include "sluice_hvx.h"

enum { height = 9, width = 300, pixels = height * width, most_vtcm = 1 << 18 };

static void *noise(size_t bytes) {
  static uint32_t state = 1;
  uint8_t *memory = malloc(bytes);
  for (size_t i = 0; i < bytes; i++) {
    state = state * 1664525 + 1013904223;
    memory[i] = (uint8_t)(state >> 24);
  }
  return memory;
}

int main(void) {
  static int32_t expected[pixels];
  static int32_t result[pixels];
  uint16_t *indices = noise(pixels * sizeof *indices);
  indices[0] = 0;
  indices[1] = UINT16_MAX;
  sl_context *ctx = sl_context_create();
  sl_buffer *a = sl_wrap2d(ctx, indices, SL_U16, height, width);
  sl_buffer *least = sl_wrap1d(ctx, noise(1025), SL_U8, 1025);
  sl_buffer *most = sl_wrap1d(ctx, noise(65536), SL_I8, 65536);
  sl_buffer *square = sl_wrap2d(ctx, noise(sizeof(int16_t[40][50])), SL_I16, 40, 50);
  sl_buffer *d = sl_wrap2d(ctx, expected, SL_I32, height, width);
  EXPECT(plain_gathers(ctx, a, least, most, square, d) == SL_OK);
  EXPECT(sl_rebind(d, result) == SL_OK);

  void *vtcm = malloc(most_vtcm);
  the_vtcm.start = (uintptr_t)vtcm;
  int32_t gathers_with_room[19] = {0};
  for (int bits = 10; bits <= 18; bits++) {
    the_vtcm.bytes = 1U << bits;
    the_vtcm.gathers = 0;
    EXPECT(sl_hvx_use_vtcm(ctx, vtcm, the_vtcm.bytes) == SL_OK);
    memset(sl_host_overwrite(d), 0, sizeof result);
    EXPECT(gathers(ctx, a, least, most, square, d) == SL_OK);
    EXPECT(memcmp(sl_host_read(d), expected, sizeof result) == 0);
    gathers_with_room[bits] = the_vtcm.gathers;
  }
  EXPECT(gathers_with_room[11] == 0 && gathers_with_room[12] > 0);
  EXPECT(gathers_with_room[18] == 3 * gathers_with_room[12]);
  return failures;
}
