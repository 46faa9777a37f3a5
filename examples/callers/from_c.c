// Blurs three frames, each with one bright pixel, and prints the row that it is in.
#include <stdio.h>

#include "blur.h"

enum { height = 4, width = 6, frames = 3 };

static bool blur_frames(sl_context *ctx, sl_buffer *src, sl_buffer *dst) {
  for (int frame = 0; frame < frames; frame++) {
    uint8_t *pixels = sl_host_overwrite(src);
    if (pixels == NULL) return false;
    for (int i = 0; i < height * width; i++) pixels[i] = i == width + frame + 1 ? 90 : 0;

    if (blur(ctx, src, dst) != SL_OK) return false;

    // On a GPU, this is what waits and copies the result back.
    const uint8_t *result = sl_host_read(dst);
    if (result == NULL) return false;
    for (int x = 0; x < width; x++) printf("%3d", result[width + x]);
    putchar('\n');
  }
  return true;
}

int main(void) {
  static uint8_t pixels[height][width], result[height][width];
  sl_context *ctx = sl_context_create();
  sl_buffer *src = sl_wrap2d(ctx, pixels, SL_U8, height, width);
  sl_buffer *dst = sl_wrap2d(ctx, result, SL_U8, height, width);
  const bool is_done = blur_frames(ctx, src, dst);
  if (!is_done) fprintf(stderr, "%s\n", sl_error(ctx));
  sl_release(src);
  sl_release(dst);
  sl_context_destroy(ctx);
  return is_done ? 0 : 1;
}
