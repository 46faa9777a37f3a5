// Fails each allocation, copy, fill, launch, wait and build in turn.
#include <stdlib.h>
#include <string.h>

#include "expect.h"
#include "faults.h"
#include "settle.h"

int live_resources;
static int operations_left;
static const char *failed_cause;

bool should_fail(const char *cause) {
  if (operations_left-- != 0) return false;
  failed_cause = cause;
  return true;
}

static void *allocate(void *user, size_t bytes) {
  (void)user;
  if (should_fail("out of memory")) return NULL;
  live_resources++;
  return malloc(bytes);
}

static void deallocate(void *user, void *memory) {
  (void)user;
  live_resources--;
  free(memory);
}

static bool names_cause(const sl_context *ctx) {
  return failed_cause != NULL && strstr(sl_error(ctx), failed_cause) != NULL;
}

/// After a failed call, an output is either refused or as it was.
static bool is_refused_or(sl_buffer *buffer, const int32_t *before) {
  const void *data = sl_host_read(buffer);
  return data == NULL || memcmp(data, before, (size_t)sl_extent(buffer, 0) * sizeof *before) == 0;
}

static void try_a_call(sl_context *ctx, arrays *own, const buffers *all) {
  const arrays before = *own, expected = settled(before);
  sl_status status = settle(ctx, all->a, all->u, all->d, all->counts);
  if (status != SL_OK) {
    EXPECT(names_cause(ctx));
    EXPECT(is_refused_or(all->u, before.u) && is_refused_or(all->d, before.d) &&
           is_refused_or(all->counts, before.counts));
  }
  if (status == SL_ERROR_MEMORY || status == SL_ERROR_NO_DEVICE) {
    // These do not stick.
    if (sl_host_read(all->u) == NULL) {
      EXPECT(settle(ctx, all->a, all->u, all->d, all->counts) == SL_ERROR_ARGUMENT);
      EXPECT(sl_host_overwrite(all->u) == own->u);
      memcpy(own->u, before.u, sizeof before.u);
    }
    EXPECT((status = settle(ctx, all->a, all->u, all->d, all->counts)) == SL_OK);
  }
  const bool has_results = read_results(all);
  EXPECT(has_results ? status == SL_OK && memcmp(own, &expected, sizeof expected) == 0
                     : names_cause(ctx));
  EXPECT(memcmp(own->a, before.a, sizeof before.a) == 0);
}

int main(void) {
  const sl_allocator counted = {allocate, deallocate, NULL};
  int turn = 0;
  do {
    operations_left = turn++;
    failed_cause = NULL;
    arrays own = arrays_for(turn);
    buffers all = {0};
    sl_context *ctx = sl_context_create_with(&counted, NULL);
    if (wrap(ctx, &own, &all)) {
      try_a_call(ctx, &own, &all);
    } else {
      EXPECT(ctx == NULL || names_cause(ctx));
    }
    if (failures > 0) printf("operation %d, %s: %s\n", turn, failed_cause, sl_error(ctx));
    release(&all);
    sl_context_destroy(ctx);
    EXPECT(live_resources == 0);
  } while (failed_cause != NULL && failures == 0);
  EXPECT(turn > 10);
  return failures;
}
