// The runtime's functions are static inline. These are the symbols that sluice.f90 binds.
#include "sluice.h"

sl_context *sl_fortran_context_create(void) { return sl_context_create(); }
void sl_fortran_context_destroy(sl_context *ctx) { sl_context_destroy(ctx); }
sl_status sl_fortran_sync(sl_context *ctx) { return sl_sync(ctx); }

const char *sl_fortran_error(const sl_context *ctx, size_t *length) {
  const char *message = sl_error(ctx);
  *length = strlen(message);
  return message;
}

/// Fortran has neither unsigned integers nor halves, so a signed integer holds their bits.
static sl_type holder_of(sl_type type) {
  switch (type) {
    case SL_U8: return SL_I8;
    case SL_U16:
    case SL_F16: return SL_I16;
    case SL_U32: return SL_I32;
    case SL_U64: return SL_I64;
    default: return type;
  }
}

/// `declared` is the array's type in Fortran, and `type` may be NULL to keep that.
sl_buffer *sl_fortran_wrap(sl_context *ctx, const void *data, bool is_contiguous, sl_type declared,
                           const sl_type *type, int rank, const int64_t *extents) {
  if (sl_context_status(ctx) != SL_OK) return NULL;
  if (!is_contiguous) {
    sl_report(ctx, SL_ERROR_ARGUMENT, "sl_wrap: the array is not contiguous");
    return NULL;
  }
  if (type != NULL && holder_of(*type) != declared) {
    sl_report(ctx, SL_ERROR_ARGUMENT, "sl_wrap: the array's kind cannot hold that element type");
    return NULL;
  }
  return sl_wrap(ctx, data, type == NULL ? declared : *type, rank, extents, NULL);
}

sl_status sl_fortran_attach(sl_buffer *buffer) { return sl_attach(buffer); }
sl_status sl_fortran_detach(sl_buffer *buffer) { return sl_detach(buffer); }
void sl_fortran_release(sl_buffer *buffer) { sl_release(buffer); }

static sl_status status_after(const void *memory, const sl_buffer *buffer) {
  SL_TRY(sl_buffer_status(buffer));
  // An empty array need not have an address.
  return memory != NULL || buffer->bytes == 0 ? SL_OK : SL_ERROR_MEMORY;
}

sl_status sl_fortran_host_read(sl_buffer *buffer) {
  return status_after(sl_host_read(buffer), buffer);
}

sl_status sl_fortran_host_write(sl_buffer *buffer) {
  return status_after(sl_host_write(buffer), buffer);
}

sl_status sl_fortran_host_overwrite(sl_buffer *buffer) {
  return status_after(sl_host_overwrite(buffer), buffer);
}

float sl_fortran_f16_to_float(sl_f16 half) { return sl_f16_to_float(half); }
sl_f16 sl_fortran_f16_from_float(float value) { return sl_f16_from_float(value); }
