// Eight threads, each with its own context.
#include <pthread.h>

#include "expect.h"
#include "settle.h"

enum { threads = 8, frames = 200 };

static void *work(void *is_right) {
  sl_context *ctx = sl_context_create();
  for (int frame = 0; frame < frames; frame++) {
    arrays own = arrays_for(frame);
    const arrays expected = settled(own);
    buffers all = {0};
    *(bool *)is_right &= wrap(ctx, &own, &all) &&
                         settle(ctx, all.a, all.u, all.d, all.counts) == SL_OK &&
                         read_results(&all) && memcmp(&own, &expected, sizeof own) == 0;
    release(&all);
  }
  sl_context_destroy(ctx);
  return NULL;
}

int main(void) {
  pthread_t workers[threads];
  bool is_right[threads];
  for (int i = 0; i < threads; i++) {
    is_right[i] = true;
    if (pthread_create(&workers[i], NULL, work, &is_right[i]) != 0) return 1;
  }
  for (int i = 0; i < threads; i++) EXPECT(pthread_join(workers[i], NULL) == 0 && is_right[i]);
  return failures;
}
