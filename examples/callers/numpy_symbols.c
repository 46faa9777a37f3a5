// The runtime's functions are static inline. These are the symbols that from_numpy.py calls.
#include <dlpack/dlpack.h>

#include "sluice.h"

sl_context *context_create(void) { return sl_context_create(); }
void context_destroy(sl_context *ctx) { sl_context_destroy(ctx); }
const char *context_error(const sl_context *ctx) { return sl_error(ctx); }

sl_buffer *buffer_wrap(sl_context *ctx, const DLManagedTensor *tensor) {
  return sl_wrap_dlpack(ctx, &tensor->dl_tensor);
}

const void *buffer_read(sl_buffer *buffer) { return sl_host_read(buffer); }
void buffer_release(sl_buffer *buffer) { sl_release(buffer); }
