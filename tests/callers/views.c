// What was written through a view reaches the array around it, also once the view has gone.
#include "expect.h"
#include "sluice.h"

// d[x] = value.
sl_status fill(sl_context *ctx, uint8_t value, sl_buffer *d);

int main(void) {
  uint8_t memory[8] = {0};
  uint8_t apart[4] = {0};
  sl_context *ctx = sl_context_create();
  sl_buffer *parent = sl_wrap1d(ctx, memory, SL_U8, 8), *view = sl_wrap1d(ctx, memory, SL_U8, 4);
  EXPECT(fill(ctx, 7, view) == SL_OK);
  sl_release(view);
  EXPECT(sl_host_read(parent) == memory && memcmp(memory, "\7\7\7\7\0\0\0\0", 8) == 0);

  // A window that moves on leaves its results behind.
  view = sl_wrap1d(ctx, memory, SL_U8, 4);
  EXPECT(fill(ctx, 1, view) == SL_OK && sl_rebind(view, memory + 4) == SL_OK);
  EXPECT(fill(ctx, 2, view) == SL_OK && sl_rebind(view, apart) == SL_OK);
  EXPECT(sl_host_read(parent) == memory && memcmp(memory, "\1\1\1\1\2\2\2\2", 8) == 0);

  // Results that nothing else can see are not fetched.
  const int64_t copies = sl_context_stats(ctx).to_host_copies;
  EXPECT(fill(ctx, 3, view) == SL_OK && sl_rebind(view, memory + 2) == SL_OK);
  EXPECT(sl_context_stats(ctx).to_host_copies == copies);

  EXPECT(fill(ctx, 5, parent) == SL_OK);
  sl_release(parent);
  EXPECT(sl_host_read(view) == memory + 2 && memcmp(memory + 2, "\5\5\5\5", 4) == 0);
  sl_release(view);
  sl_context_destroy(ctx);
  return failures;
}
