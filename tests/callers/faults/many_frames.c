// After the first few of 100,000 frames, neither the runtime nor the heap under it grows.
#include <malloc.h>

#include "expect.h"
#include "settle.h"

enum { first_frames = 100, frames = 100000, driver_slack_bytes = 1 << 20 };

static int allocations;

static void *allocate(void *user, size_t bytes) {
  allocations++;
  return sl_default_allocate(user, bytes);
}

static int64_t all_allocations(const sl_context *ctx) {
  return allocations + sl_context_stats(ctx).device_allocations;
}

int main(void) {
  const sl_allocator counted = {allocate, sl_default_release, NULL};
  sl_context *ctx = sl_context_create_with(&counted, NULL);
  arrays own;
  buffers all = {0};
  EXPECT(wrap(ctx, &own, &all));
  int64_t early_allocations = 0;
  size_t early_heap = 0;
  for (int frame = 0; frame < frames && failures == 0; frame++) {
    EXPECT(sl_host_overwrite(all.a) != NULL && sl_host_overwrite(all.u) != NULL);
    own = arrays_for(frame);
    const arrays expected = settled(own);
    EXPECT(settle(ctx, all.a, all.u, all.d, all.counts) == SL_OK && read_results(&all));
    EXPECT(memcmp(&own, &expected, sizeof own) == 0);
    if (frame != first_frames) continue;
    early_allocations = all_allocations(ctx);
    early_heap = mallinfo2().uordblks;
  }
  EXPECT(all_allocations(ctx) == early_allocations);
  EXPECT(mallinfo2().uordblks < early_heap + driver_slack_bytes);
  release(&all);
  sl_context_destroy(ctx);
  return failures;
}
