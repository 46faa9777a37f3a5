// Uses each documented function of the runtime that needs no device's own types.
#include <string.h>

#include "expect.h"
#include "frames.h"

static void call_with_buffers(sl_context *ctx) {
  int16_t first[] = {1, 2, 3, 4};
  int16_t second[] = {5, 6, 7, 8};
  int32_t padded[] = {10, 20, -1, 30, 40};
  int32_t total = 0;
  sl_buffer *a = sl_wrap2d(ctx, first, SL_I16, 2, 2);
  sl_buffer *d = sl_wrap(ctx, padded, SL_I32, 2, (int64_t[]){2, 2}, (int64_t[]){3, 1});
  EXPECT(frames(ctx, a, 1, d, &total) == SL_OK && total == 116);
  EXPECT(sl_rebind(a, second) == SL_OK);
  ((int32_t *)sl_host_write_part(sl_narrow(sl_whole(d), 0, 1, 2)))[sl_stride(d, 0)] = 0;
  EXPECT(frames(ctx, a, 0, d, &total) == SL_OK && total == 109);
  EXPECT(sl_host_read_part(sl_elements(sl_whole(d), 0, 1)) == padded && padded[0] == 19);
  EXPECT(sl_host_read(d) == padded && padded[2] == -1 && padded[4] == 53);

  memset(sl_host_overwrite(a), 0, sizeof second);
  ((int16_t *)sl_host_write(a))[1] = 1;
  EXPECT(sl_attach(d) == SL_OK && frames(ctx, a, 0, d, &total) == SL_OK);
  EXPECT(sl_sync(ctx) == SL_OK && sl_detach(d) == SL_OK && padded[0] == 20);
  sl_release(a);
  sl_release(d);
}

static void call_wrongly(sl_context *ctx) {
  int32_t values[4] = {0};
  int32_t total = 0;
  sl_buffer *line = sl_wrap1d(ctx, values, SL_I16, 2);
  sl_buffer *cube = sl_wrap3d(ctx, values + 2, SL_I32, 1, 1, 2);
  EXPECT(frames(ctx, NULL, 0, cube, &total) == SL_ERROR_ARGUMENT);
  EXPECT(frames(ctx, line, 0, cube, &total) == SL_ERROR_SHAPE && sl_error(ctx)[0] != '\0');
  sl_release(line);
  sl_release(cube);
}

int main(void) {
  sl_context *ctx = sl_context_create();
  call_with_buffers(ctx);
  call_wrongly(ctx);
  const int16_t a[] = {1, 2, 3};
  int32_t d[] = {0, 0, 0};
  int32_t total = 0;
  EXPECT(frames_host(ctx, a, 1, d, &total, 1, 3) == SL_OK && d[0] == 3 && total == 11);
  EXPECT(sl_context_stats(ctx).launches >= 4);
  EXPECT(sl_f16_to_float(sl_f16_from_float(1.5F)) == 1.5F);
  sl_context_destroy(ctx);
  return failures;
}
