// Uses one pipeline, compiled for two targets, as an application would.
#include <string.h>

#include "expect.h"
#include "sluice.h"

// d[y, x] = a[y, x + by]; first = 9. The test also includes the generated headers, which must
// agree.
typedef sl_status on_buffers(sl_context *ctx, sl_buffer *a, int32_t by, sl_buffer *d,
                             uint8_t *first);
typedef sl_status on_pointers(sl_context *ctx, const uint8_t *a, int32_t by, uint8_t *d,
                              uint8_t *first, int32_t H, int32_t W, int32_t M);
on_buffers cpu_shift, gpu_shift;
on_pointers cpu_shift_host, gpu_shift_host;

static void data_moves_only_when_it_is_stale(sl_context *ctx) {
  uint8_t a[4] = {1, 2, 3, 4};
  uint8_t b[3] = {0};
  uint8_t c[2] = {0};
  uint8_t first = 0;
  sl_buffer *source = sl_wrap2d(ctx, a, SL_U8, 1, 4);
  sl_buffer *middle = sl_wrap2d(ctx, b, SL_U8, 1, 3);
  sl_buffer *last = sl_wrap2d(ctx, c, SL_U8, 1, 2);
  EXPECT(gpu_shift(ctx, source, 1, middle, &first) == SL_OK && first == 9);
  EXPECT(gpu_shift(ctx, middle, 1, last, &first) == SL_OK);
  EXPECT(sl_host_read(last) == c && c[0] == 3 && b[0] == 0);
  EXPECT(sl_context_stats(ctx).to_device_bytes == 3);

  ((uint8_t *)sl_host_write(source))[1] = 7;
  EXPECT(gpu_shift(ctx, source, 1, middle, &first) == SL_OK);
  EXPECT(cpu_shift(ctx, middle, 0, last, &first) == SL_OK && c[0] == 7);
  EXPECT(gpu_shift(ctx, last, 0, last, &first) == SL_ERROR_ARGUMENT);
  EXPECT(sl_context_stats(ctx).to_device_bytes == 6);
  sl_release(source);
  sl_release(middle);
  sl_release(last);
}

static void bad_calls_write_nothing(sl_context *ctx, on_buffers *shift) {
  uint8_t image[2][8] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
  const int64_t strides[] = {8, 1};
  uint8_t first = 0;
  sl_buffer *left = sl_wrap(ctx, image, SL_U8, 2, (const int64_t[]){2, 4}, strides);
  sl_buffer *right = sl_wrap(ctx, &image[0][4], SL_U8, 2, (const int64_t[]){2, 3}, strides);
  sl_buffer *across = sl_wrap(ctx, &image[0][3], SL_U8, 2, (const int64_t[]){2, 3}, strides);
  sl_buffer *row = sl_wrap2d(ctx, &image[1][4], SL_U8, 1, 3);
  sl_buffer *other = sl_wrap2d(ctx, image, SL_I8, 2, 4);
  EXPECT(shift(ctx, left, 2, right, &first) == SL_ERROR_SHAPE &&
         strstr(sl_error(ctx), "a is read from") != NULL);
  EXPECT(shift(ctx, left, INT32_MAX, right, &first) == SL_ERROR_SHAPE);
  EXPECT(shift(ctx, left, 0, row, &first) == SL_ERROR_SHAPE &&
         strcmp(sl_error(ctx), "shift: d must have the shape [H, M]") == 0);
  EXPECT(shift(ctx, left, 0, across, &first) == SL_ERROR_ARGUMENT &&
         strcmp(sl_error(ctx), "shift: d overlaps a") == 0);
  EXPECT(shift(ctx, other, 0, right, &first) == SL_ERROR_ARGUMENT &&
         strcmp(sl_error(ctx), "shift: a must hold u8") == 0);
  EXPECT(shift(ctx, NULL, 0, right, &first) == SL_ERROR_ARGUMENT);
  EXPECT(shift(ctx, left, 0, right, NULL) == SL_ERROR_ARGUMENT);
  EXPECT(sl_host_read(right) != NULL && image[0][4] == 0 && first == 0);

  // Windows that interleave do not overlap.
  EXPECT(shift(ctx, left, 1, right, &first) == SL_OK && sl_host_read(right) != NULL);
  EXPECT(memcmp(image, "\1\2\3\4\2\3\4\0\5\6\7\10\6\7\10", sizeof image) == 0);
  sl_buffer *const buffers[] = {left, right, across, row, other};
  for (size_t i = 0; i < 5; i++) sl_release(buffers[i]);
}

static void plain_pointers_are_always_copied(sl_context *ctx, on_pointers *shift) {
  uint8_t a[3] = {1, 2, 3};
  uint8_t d[2] = {0};
  uint8_t first = 0;
  EXPECT(shift(ctx, a, 1, d, &first, 1, 3, 2) == SL_OK && d[0] == 2 && d[1] == 3);
  const int64_t allocations = sl_context_stats(ctx).device_allocations;
  a[2] = 8;
  EXPECT(shift(ctx, a, 1, d, &first, 1, 3, 2) == SL_OK && d[1] == 8);
  EXPECT(sl_context_stats(ctx).device_allocations == allocations);
  EXPECT(shift(ctx, a, 1, d, &first, -1, 3, 2) == SL_ERROR_SHAPE);
  EXPECT(shift(ctx, NULL, 1, NULL, &first, 0, 3, 2) == SL_OK && first == 0);
}

static void bad_buffers_are_refused(sl_context *ctx) {
  uint16_t data[8] = {0};
  EXPECT(sl_wrap1d(ctx, (char *)data + 1, SL_U16, 2) == NULL);
  EXPECT(sl_wrap1d(ctx, NULL, SL_U16, 2) == NULL);
  EXPECT(sl_wrap(ctx, data, SL_U16, 2, (const int64_t[]){2, 4}, (const int64_t[]){3, 1}) == NULL);
  EXPECT(sl_wrap3d(ctx, data, SL_U16, 2000000000, 2000000000, 2) == NULL &&
         strstr(sl_error(ctx), "larger than a pointer") != NULL);
}

int main(void) {
  sl_context *ctx = sl_context_create();
  data_moves_only_when_it_is_stale(ctx);
  bad_calls_write_nothing(ctx, cpu_shift);
  bad_calls_write_nothing(ctx, gpu_shift);
  plain_pointers_are_always_copied(ctx, cpu_shift_host);
  plain_pointers_are_always_copied(ctx, gpu_shift_host);
  bad_buffers_are_refused(ctx);
  sl_context_destroy(ctx);
  return failures;
}
