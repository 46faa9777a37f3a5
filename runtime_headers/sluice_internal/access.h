// What comes before a buffer is used, by its owner or by a call: checks, and taking turns.
#ifndef SLUICE_INTERNAL_ACCESS_H
#define SLUICE_INTERNAL_ACCESS_H

// Buffers that overlap.

/// Addresses that an array covers, with axes from `axis` on.
typedef struct {
  uintptr_t start;
  size_t element_bytes;
  int axis;
  int rank;
  const int32_t *extent;
  const int64_t *stride;
} sl_region;

static inline sl_region sl_region_of(sl_buffer *buffer, int side) {
  const sl_memory *memory = sl_memory_on(buffer, side);
  const sl_region region = {
      (uintptr_t)memory->data, sl_element_bytes(buffer->type), 0, buffer->rank, buffer->whole.end,
      memory->stride};
  return region;
}

/// The bytes from the first to the last of a region that is not empty.
static inline size_t sl_span(const sl_region *region) {
  int64_t span = 1;
  for (int axis = region->axis; axis < region->rank; axis++)
    span += (region->extent[axis] - 1) * region->stride[axis];
  return (size_t)span * region->element_bytes;
}

/// Whether two regions share a byte. Windows into one image may interleave without doing so.
static inline bool sl_overlap(sl_region a, sl_region b) {
  const size_t a_span = sl_span(&a);
  const size_t b_span = sl_span(&b);
  if (a.start >= b.start + b_span || b.start >= a.start + a_span) return false;
  const bool a_is_row = a.axis >= a.rank - 1;
  const bool b_is_row = b.axis >= b.rank - 1;
  if (a_is_row && b_is_row) return true;
  if (a_is_row || (!b_is_row && b_span > a_span)) return sl_overlap(b, a);
  const uintptr_t count = (uintptr_t)a.extent[a.axis];
  const uintptr_t step = (uintptr_t)a.stride[a.axis++] * a.element_bytes;
  uintptr_t i = b.start > a.start && count > 1 ? (b.start - a.start) / step : 0;
  for (a.start += i * step; i < count && a.start < b.start + b_span; i++, a.start += step) {
    if (sl_overlap(a, b)) return true;
  }
  return false;
}

static inline bool sl_share_memory(sl_buffer *a, sl_buffer *b, int side) {
  if (a->bytes == 0 || b->bytes == 0 || !sl_has_memory(a, side) || !sl_has_memory(b, side))
    return false;
  if (side == SL_DEVICE && a->ctx->device.api == SL_API_OPENCL)
    return a->device.data == b->device.data;
  return sl_overlap(sl_region_of(a, side), sl_region_of(b, side));
}

/// The side on which another of the caller's buffers has memory in common with this one, or 0.
static inline int sl_shared_side(sl_buffer *buffer, sl_buffer *other) {
  if (other == buffer) return 0;
  if (sl_share_memory(buffer, other, SL_HOST)) return SL_HOST;
  return sl_share_memory(buffer, other, SL_DEVICE) ? SL_DEVICE : 0;
}

static inline void sl_note_sharing(sl_buffer *buffer) {
  for (sl_buffer *other = buffer->ctx->wrapped; other != NULL; other = other->next) {
    if (sl_shared_side(buffer, other) != 0) buffer->may_share = other->may_share = true;
  }
}

enum { SL_IN = 1, SL_OUT = 2, SL_INOUT = SL_IN | SL_OUT };

/// Comes before each use. The buffers over the same memory put their newest data there and, if this
/// one is to be written, give up their copies.
static inline sl_status sl_take_turn(sl_buffer *buffer, int direction) {
  if (!buffer->may_share) return SL_OK;
  bool shares = false;
  for (sl_buffer *other = buffer->ctx->wrapped; other != NULL; other = other->next) {
    const int side = sl_shared_side(buffer, other);
    shares = shares || side != 0;
    // A running call keeps track of its own outputs, and may lend their memory to a host call.
    if (side == 0 || other->stamp_at_call != 0) continue;
    if (!other->is_lost) SL_TRY(sl_need(sl_whole(other), side));
    if ((direction & SL_OUT) == 0) continue;
    sl_renew(other, side);
    SL_TRY(sl_finish_uploads(buffer->ctx, &other->host));
  }
  buffer->may_share = shares;
  return SL_OK;
}

/// Comes before a buffer leaves its memory. The buffers that stay there get its newest data.
static inline void sl_hand_over(sl_buffer *buffer) {
  if (!buffer->may_share || buffer->is_lost) return;
  for (sl_buffer *other = buffer->ctx->wrapped; other != NULL; other = other->next) {
    const int side = sl_shared_side(buffer, other);
    if (side != 0 && sl_need(sl_whole(buffer), side) != SL_OK) other->is_lost = true;
  }
}

// Access from outside.

static inline sl_status sl_require_contents(const sl_buffer *buffer) {
  if (!buffer->is_lost) return SL_OK;
  return sl_report(buffer->ctx, SL_ERROR_ARGUMENT,
                   "the array was left unfinished by a failed call");
}

static inline void *sl_access(sl_part part, int side, int direction) {
  if (sl_buffer_status(part.buffer) != SL_OK) return NULL;
  if ((direction & SL_IN) != 0 && sl_require_contents(part.buffer) != SL_OK) return NULL;
  if (sl_take_turn(part.buffer, direction) != SL_OK) return NULL;
  if ((direction & SL_IN) != 0 && sl_need(part, side) != SL_OK) return NULL;
  if ((direction & SL_OUT) != 0 && sl_overwrite(part, side) != SL_OK) return NULL;
  if (part.last - part.first >= sl_volume(&part.box) && sl_contains(&part.box, &part.buffer->whole))
    part.buffer->is_lost = false;
  return sl_memory_on(part.buffer, side)->data;
}

// clang-format off
static inline const void *sl_host_read_part(sl_part part) { return sl_access(part, SL_HOST, SL_IN); }
static inline void *sl_host_write_part(sl_part part) { return sl_access(part, SL_HOST, SL_INOUT); }
static inline void *sl_host_overwrite_part(sl_part part) { return sl_access(part, SL_HOST, SL_OUT); }
static inline void *sl_device_read_part(sl_part part) { return sl_access(part, SL_DEVICE, SL_IN); }
static inline void *sl_device_write_part(sl_part part) { return sl_access(part, SL_DEVICE, SL_INOUT); }
static inline void *sl_device_overwrite_part(sl_part part) { return sl_access(part, SL_DEVICE, SL_OUT); }

static inline const void *sl_host_read(sl_buffer *buffer) { return sl_host_read_part(sl_whole(buffer)); }
static inline void *sl_host_write(sl_buffer *buffer) { return sl_host_write_part(sl_whole(buffer)); }
static inline void *sl_host_overwrite(sl_buffer *buffer) { return sl_host_overwrite_part(sl_whole(buffer)); }
static inline void *sl_device_read(sl_buffer *buffer) { return sl_device_read_part(sl_whole(buffer)); }
static inline void *sl_device_write(sl_buffer *buffer) { return sl_device_write_part(sl_whole(buffer)); }
static inline void *sl_device_overwrite(sl_buffer *buffer) { return sl_device_overwrite_part(sl_whole(buffer)); }

static inline sl_context *sl_context_of(const sl_buffer *buffer) { return buffer->ctx; }
static inline sl_type sl_element_type(const sl_buffer *buffer) { return buffer->type; }
static inline int sl_rank(const sl_buffer *buffer) { return buffer->rank; }
static inline int32_t sl_extent(const sl_buffer *buffer, int axis) { return buffer->whole.end[axis]; }
static inline int64_t sl_stride(const sl_buffer *buffer, int axis) { return buffer->host.stride[axis]; }
static inline int64_t sl_device_stride(const sl_buffer *buffer, int axis) { return buffer->device.stride[axis]; }
// clang-format on

// Arguments.

typedef struct {
  const char *name;
  /// The buffer or, at rank 0, the scalar.
  const void *pointer;
  sl_type type;
  int rank;
  int direction;
} sl_argument;

static inline bool sl_arguments_overlap(const sl_argument *a, const sl_argument *b) {
  if (a->rank > b->rank) return sl_arguments_overlap(b, a);
  sl_buffer *buffer = (sl_buffer *)b->pointer;
  if (a->rank > 0)
    return sl_share_memory((sl_buffer *)a->pointer, buffer, SL_HOST) ||
           sl_share_memory((sl_buffer *)a->pointer, buffer, SL_DEVICE);
  const sl_region scalar = {(uintptr_t)a->pointer, sl_element_bytes(a->type), 0, 0, NULL, NULL};
  const sl_region other = {(uintptr_t)b->pointer, sl_element_bytes(b->type), 0, 0, NULL, NULL};
  if (b->rank == 0) return sl_overlap(scalar, other);
  return buffer->bytes > 0 && sl_has_memory(buffer, SL_HOST) &&
         sl_overlap(scalar, sl_region_of(buffer, SL_HOST));
}

static inline sl_status sl_check_argument(sl_context *ctx, const char *pipeline,
                                          const sl_argument *argument) {
  static const char *const types[] = {"bool", "u8",  "i8",  "u16", "i16", "u32",
                                      "i32",  "u64", "i64", "f16", "f32", "f64"};
  const char *name = argument->name;
  const char rank[] = {(char)('0' + argument->rank), '\0'};
  if (argument->pointer == NULL)
    return sl_refuse(ctx, SL_ERROR_ARGUMENT, pipeline, name, " is NULL", "");
  if (argument->rank == 0) return SL_OK;
  sl_buffer *buffer = (sl_buffer *)argument->pointer;
  if (buffer->abi_version != SL_ABI_VERSION)
    return sl_refuse(ctx, SL_ERROR_VERSION, pipeline, name,
                     " comes from another release of sluice.h", "");
  if (buffer->ctx != ctx)
    return sl_refuse(ctx, SL_ERROR_ARGUMENT, pipeline, name, " belongs to another context", "");
  if (buffer->type != argument->type)
    return sl_refuse(ctx, SL_ERROR_ARGUMENT, pipeline, name, " must hold ", types[argument->type]);
  if (buffer->rank != argument->rank)
    return sl_refuse(ctx, SL_ERROR_SHAPE, pipeline, name, " must have rank ", rank);
  if (buffer->is_lost && (argument->direction & SL_IN) != 0)
    return sl_refuse(ctx, SL_ERROR_ARGUMENT, pipeline, name,
                     " was left unfinished by a failed call", "");
  // A host call may pass on a buffer that its own pipeline has swapped.
  return sl_restore(buffer, false);
}

static inline sl_status sl_start_call(sl_context *ctx, const char *pipeline,
                                      const sl_argument *arguments, int count) {
  SL_TRY(sl_context_status(ctx));
  ctx->calls++;
  for (int i = 0; i < count; i++) {
    SL_TRY(sl_check_argument(ctx, pipeline, &arguments[i]));
    for (int j = 0; j < i; j++) {
      if (((arguments[i].direction | arguments[j].direction) & SL_OUT) != 0 &&
          sl_arguments_overlap(&arguments[i], &arguments[j]))
        return sl_refuse(ctx, SL_ERROR_ARGUMENT, pipeline, arguments[i].name, " overlaps ",
                         arguments[j].name);
    }
  }
  for (int i = 0; i < count; i++) {
    if (arguments[i].rank == 0) continue;
    sl_buffer *buffer = (sl_buffer *)arguments[i].pointer;
    SL_TRY(sl_take_turn(buffer, arguments[i].direction));
    if ((arguments[i].direction & SL_OUT) != 0) buffer->stamp_at_call = buffer->stamp;
  }
  return SL_OK;
}

/// A call with no array has waited for all that it enqueued.
static inline sl_status sl_submit(const sl_argument *arguments, int count) {
  for (int i = 0; i < count; i++) {
    if (arguments[i].rank == 0) continue;
    sl_context *ctx = ((const sl_buffer *)arguments[i].pointer)->ctx;
    SL_TRY(ctx->sticky_error);
    return ctx->device.submit == NULL ? (sl_status)SL_OK : ctx->device.submit(ctx);
  }
  return SL_OK;
}

/// Only now do the outputs hold results.
static inline sl_status sl_end_call(const sl_argument *arguments, int count) {
  SL_TRY(sl_submit(arguments, count));
  for (int i = 0; i < count; i++) {
    if (arguments[i].rank == 0 || (arguments[i].direction & SL_OUT) == 0) continue;
    sl_buffer *buffer = (sl_buffer *)arguments[i].pointer;
    buffer->stamp_at_call = 0;
    buffer->is_lost = false;
  }
  return SL_OK;
}

#endif
