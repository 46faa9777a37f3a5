// The arrays of settle.pipe, and what it should make of them.
#include "sluice.h"

sl_status settle(sl_context *ctx, sl_buffer *a, sl_buffer *u, sl_buffer *d, sl_buffer *counts);

enum { length = 50, bins = 4, untouched = -7 };

typedef struct {
  int32_t a[length], u[length], d[length], counts[bins];
} arrays;

static inline arrays arrays_for(int seed) {
  arrays fresh = {.counts = {untouched, untouched, untouched, untouched}};
  for (int i = 0; i < length; i++) {
    fresh.a[i] = (seed + i * i) % 101;
    fresh.u[i] = i;
    fresh.d[i] = untouched;
  }
  return fresh;
}

static inline arrays settled(arrays each) {
  memset(each.counts, 0, sizeof each.counts);
  for (int round = 0; round < 3; round++) {
    const arrays old = each;
    for (int i = 0; i < length; i++) each.u[i] = old.u[(i + length - 1) % length] + 2 * each.a[i];
  }
  for (int i = 0; i < length; i++) {
    each.counts[each.a[i] & 3]++;
    each.d[i] = each.u[length - 1 - i] - each.a[i];
  }
  return each;
}

typedef struct {
  sl_buffer *a, *u, *d, *counts;
} buffers;

static inline bool wrap(sl_context *ctx, arrays *own, buffers *all) {
  return (all->a = sl_wrap1d(ctx, own->a, SL_I32, length)) != NULL &&
         (all->u = sl_wrap1d(ctx, own->u, SL_I32, length)) != NULL &&
         (all->d = sl_wrap1d(ctx, own->d, SL_I32, length)) != NULL &&
         (all->counts = sl_wrap1d(ctx, own->counts, SL_I32, bins)) != NULL;
}

static inline bool read_results(const buffers *all) {
  return sl_host_read(all->u) != NULL && sl_host_read(all->d) != NULL &&
         sl_host_read(all->counts) != NULL;
}

static inline void release(const buffers *all) {
  sl_release(all->a);
  sl_release(all->u);
  sl_release(all->d);
  sl_release(all->counts);
}
