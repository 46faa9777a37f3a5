// Counts the allocations of a small call, those of OpenMP's own library included.
#include "expect.h"
#include "sluice.h"

sl_status blur_host(sl_context *ctx, const uint8_t *src, uint8_t *dst, int32_t H, int32_t W);

void *__libc_malloc(size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

static int allocations;

void *malloc(size_t bytes) {
  allocations++;
  return __libc_malloc(bytes);
}

void *memalign(size_t alignment, size_t bytes) {
  allocations++;
  return __libc_memalign(alignment, bytes);
}

int main(void) {
  static uint8_t src[256 * 16];
  static uint8_t dst[256 * 16];
  sl_context *ctx = sl_context_create();
  EXPECT(blur_host(ctx, src, dst, 16, 16) == SL_OK);
  const int before = allocations;
  EXPECT(blur_host(ctx, src, dst, 16, 16) == SL_OK);
  EXPECT(allocations == before);

  // Several tiles start threads, which shows that the count sees OpenMP.
  EXPECT(blur_host(ctx, src, dst, 256, 16) == SL_OK);
  EXPECT(allocations > before);
  sl_context_destroy(ctx);
  return failures;
}
