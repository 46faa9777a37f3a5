// Feeds one pipeline's halves to another from a separate file, frame after frame.
#include "expect.h"
#include "sluice.h"

// b[i] = f16(a[i]) / 2, and c[i] = 4 * b[i].
sl_status shrink(sl_context *ctx, sl_buffer *a, sl_buffer *b);
sl_status grow(sl_context *ctx, sl_buffer *b, sl_buffer *c);

enum { length = 100, frames = 5 };

static int host_allocations;

static void *allocate(void *user, size_t bytes) {
  ++*(int *)user;
  return malloc(bytes);
}

static void release(void *user, void *memory) {
  (void)user;
  free(memory);
}

int main(void) {
  static uint8_t pixels[2][length];
  static sl_f16 halves[length];
  static float results[length];
  const sl_allocator counting = {allocate, release, &host_allocations};
  sl_context *ctx = sl_context_create_with(&counting, NULL);
  sl_buffer *a = sl_wrap1d(ctx, pixels[0], SL_U8, length);
  sl_buffer *b = sl_wrap1d(ctx, halves, SL_F16, length);
  sl_buffer *c = sl_wrap1d(ctx, results, SL_F32, length);
  int after_first_frame = 0;
  for (int64_t frame = 1; frame <= frames; frame++) {
    pixels[frame % 2][7] = (uint8_t)frame;
    EXPECT(sl_rebind(a, pixels[frame % 2]) == SL_OK);
    EXPECT(shrink(ctx, a, b) == SL_OK && grow(ctx, b, c) == SL_OK);
    EXPECT(sl_context_stats(ctx).to_host_copies == frame - 1);
    EXPECT(sl_host_read(c) == results && results[7] == (float)(2 * frame));
    const sl_stats stats = sl_context_stats(ctx);
    EXPECT(stats.to_device_copies == frame && stats.to_device_bytes == frame * length);
    EXPECT(stats.to_host_copies == frame && stats.to_host_bytes == frame * length * 4);
    EXPECT(stats.device_allocations == 3);
    if (frame == 1) after_first_frame = host_allocations;
    EXPECT(host_allocations == after_first_frame);
  }
  EXPECT(halves[7] == 0);
  sl_release(a);
  sl_release(b);
  sl_release(c);
  sl_context_destroy(ctx);
  return failures;
}
