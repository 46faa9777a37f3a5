// Two threads call harris.pipe at once, each on a small stack and with a context of its own.
#include <pthread.h>

#include "expect.h"
#include "sluice.h"

sl_status harris_host(sl_context *ctx, const uint8_t *rgb, float *response, int32_t H, int32_t W);

enum { threads = 2, height = 200, width = 40, stack_bytes = 128 * 1024, paint = 0xA5 };

typedef struct {
  _Alignas(64) uint8_t stack[stack_bytes];
  uint8_t image[height * width * 3];
  float first[height * width];
  float again[height * width];
  int allocations;
  bool is_right;
  size_t stack_used;
} caller;

static void *counted(void *user, size_t bytes) {
  ((caller *)user)->allocations++;
  return malloc(bytes);
}

static void release(void *user, void *memory) {
  (void)user;
  free(memory);
}

static void *work(void *untyped) {
  caller *own = untyped;
  const sl_allocator allocator = {counted, release, own};
  sl_context *ctx = sl_context_create_with(&allocator, NULL);
  // One tile, and then several.
  own->is_right = harris_host(ctx, own->image, own->again, 8, 8) == SL_OK;
  const int after_first = own->allocations;
  for (int round = 0; round < 20; round++) {
    own->is_right &= harris_host(ctx, own->image, own->again, height, width) == SL_OK &&
                     memcmp((char *)own->first, (char *)own->again, sizeof own->first) == 0;
  }
  own->is_right &= own->allocations == after_first;
  size_t untouched = 0;
  while (own->stack[untouched] == paint) untouched++;
  own->stack_used = (size_t)((uint8_t *)&ctx - &own->stack[untouched]);
  sl_context_destroy(ctx);
  return NULL;
}

int main(void) {
  static caller callers[threads];
  pthread_t ids[threads];
  sl_context *ctx = sl_context_create();
  for (unsigned i = 0; i < threads; i++) {
    caller *own = &callers[i];
    for (unsigned k = 0; k < sizeof own->image; k++) own->image[k] = (uint8_t)(k * k >> (3 + i));
    EXPECT(harris_host(ctx, own->image, own->first, height, width) == SL_OK);
    memset(own->stack, paint, stack_bytes);
  }
  sl_context_destroy(ctx);
  for (int i = 0; i < threads; i++) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, callers[i].stack, stack_bytes);
    if (pthread_create(&ids[i], &attributes, work, &callers[i]) != 0) return 1;
  }
  for (int i = 0; i < threads; i++) {
    EXPECT(pthread_join(ids[i], NULL) == 0 && callers[i].is_right);
    EXPECT(callers[i].stack_used <= 16384);
  }
  return failures;
}
