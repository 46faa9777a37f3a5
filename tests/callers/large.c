// An array of more than 2^31 elements, of which only the last row comes to the host.
#include <stdlib.h>

#include "expect.h"
#include "sluice.h"

// d[y, x] = u8(x + 3 * y), and then ends[y] = d[y, W - 1] in a kernel of its own.
sl_status ramp(sl_context *ctx, sl_buffer *d, sl_buffer *ends);

enum { side = 46400 };

static uint8_t last_column[side];

int main(void) {
  uint8_t *pixels = malloc((size_t)side * side);
  sl_context *ctx = sl_context_create();
  sl_buffer *d = sl_wrap2d(ctx, pixels, SL_U8, side, side);
  sl_buffer *ends = sl_wrap1d(ctx, last_column, SL_U8, side);
  const bool has_run = ramp(ctx, d, ends) == SL_OK && sl_host_read(ends) != NULL &&
                       sl_host_read_part(sl_narrow(sl_whole(d), 0, side - 1, side)) != NULL;
  EXPECT(has_run);
  for (int i = 0; has_run && i < side && failures == 0; i++) {
    EXPECT(pixels[(size_t)(side - 1) * side + (size_t)i] == (uint8_t)(i + 3 * (side - 1)));
    EXPECT(last_column[i] == (uint8_t)(side - 1 + 3 * i));
  }
  sl_release(d);
  sl_release(ends);
  sl_context_destroy(ctx);
  free(pixels);
  return failures;
}
