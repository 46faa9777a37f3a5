// The Sluice runtime: contexts, and buffers that know where their data is current.
// C11 that is also C++. It has no global state, and never prints, aborts or exits.
#ifndef SLUICE_H
#define SLUICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if __STDC_HOSTED__
#include <stdlib.h>
#else
void *malloc(size_t bytes);
void free(void *memory);
#endif

/// Changes whenever the structs below do. Files of different versions refuse each other's handles.
#define SL_ABI_VERSION 1
#define SL_MAX_RANK 6
#define SL_MAX_EXTENT 2146435072

typedef int32_t sl_status;
enum {
  SL_OK = 0,
  SL_ERROR_ARGUMENT,   ///< A null, foreign, mistyped or overlapping argument.
  SL_ERROR_SHAPE,      ///< Shapes disagree, or a read would be out of range.
  SL_ERROR_MEMORY,     ///< An allocation failed.
  SL_ERROR_NO_DEVICE,  ///< There is no device to run on.
  SL_ERROR_DEVICE,     ///< The device failed. This one sticks to the context.
  SL_ERROR_VERSION     ///< A handle comes from another release of this header.
};

typedef int32_t sl_type;
enum {
  SL_BOOL,
  SL_U8,
  SL_I8,
  SL_U16,
  SL_I16,
  SL_U32,
  SL_I32,
  SL_U64,
  SL_I64,
  SL_F16,
  SL_F32,
  SL_F64
};

/// The bits of an IEEE 754 half.
typedef uint16_t sl_f16;

/// Totals since the context was created.
typedef struct {
  int64_t launches;
  int64_t to_device_bytes;
  int64_t to_device_copies;
  int64_t to_host_bytes;
  int64_t to_host_copies;
  int64_t fills;
  int64_t device_copy_bytes;
  int64_t device_allocations;
  int64_t peak_device_bytes;
} sl_stats;

typedef struct sl_context sl_context;
typedef struct sl_buffer sl_buffer;

// ---- For callers. A context and its buffers belong to one thread at a time. ----

/// NULL if there is no memory. A device is opened by the first call that needs one.
static inline sl_context *sl_context_create(void);
/// Release the context's buffers first.
static inline void sl_context_destroy(sl_context *ctx);
/// What went wrong last.
static inline const char *sl_error(const sl_context *ctx);
/// Waits for everything enqueued.
static inline sl_status sl_sync(sl_context *ctx);
static inline sl_stats sl_context_stats(const sl_context *ctx);

/// A buffer over the caller's memory, or NULL. `strides` are in elements, and the last must be 1;
/// NULL means dense.
static inline sl_buffer *sl_wrap(sl_context *ctx, const void *data, sl_type type, int rank,
                                 const int64_t *extents, const int64_t *strides);
static inline sl_buffer *sl_wrap1d(sl_context *ctx, const void *data, sl_type type, int64_t length);
static inline sl_buffer *sl_wrap2d(sl_context *ctx, const void *data, sl_type type, int64_t height,
                                   int64_t width);
static inline sl_buffer *sl_wrap3d(sl_context *ctx, const void *data, sl_type type, int64_t outer,
                                   int64_t middle, int64_t inner);
/// Discards results that were never read.
static inline void sl_release(sl_buffer *buffer);

/// Brings the caller's memory up to date and returns it, or NULL after an error.
static inline const void *sl_host_read(sl_buffer *buffer);
/// The same, before the caller changes it. The device's copy becomes stale.
static inline void *sl_host_write(sl_buffer *buffer);

static inline float sl_f16_to_float(sl_f16 half);
/// These round to nearest even.
static inline sl_f16 sl_f16_from_float(float value);
static inline sl_f16 sl_f16_from_double(double value);

// ---- The rest is for generated code and the targets' headers. ----

#define SL_TRY(call)                          \
  do {                                        \
    const sl_status sl_result = (call);       \
    if (sl_result != SL_OK) return sl_result; \
  } while (0)

/// Rows of `width` bytes: `host_pitch` apart on the host, and packed from `offset` on the device.
typedef struct {
  char *host;
  size_t host_pitch;
  void *device;
  size_t offset;
  size_t width;
  size_t rows;
  bool to_device;
} sl_copy;

/// What a target's header installs in a context. A copy to the host waits; one to the device need
/// not.
typedef struct {
  int api;
  void *state;
  sl_status (*allocate)(sl_context *ctx, size_t bytes, void **memory);
  void (*release)(sl_context *ctx, void *memory);
  sl_status (*copy)(sl_context *ctx, const sl_copy *copy);
  sl_status (*wait)(sl_context *ctx);
  void (*close)(sl_context *ctx);
} sl_device;

/// Memory that only grows, so that later calls at one size allocate nothing.
typedef struct {
  void *data;
  size_t bytes;
} sl_block;

struct sl_buffer {
  uint32_t abi_version;
  sl_context *ctx;
  char *host;
  sl_type type;
  int rank;
  int64_t extent[SL_MAX_RANK];
  int64_t stride[SL_MAX_RANK];
  /// Dense, whatever the host's strides.
  sl_block device;
  bool host_is_stale;
  bool device_is_stale;
  bool may_be_uploading;
};

/// What a context keeps between calls: a temporary array, or the buffer for a plain pointer.
typedef struct sl_slot {
  struct sl_slot *next;
  int number;
  sl_block host;
  sl_block device;
  sl_buffer argument;
} sl_slot;

struct sl_context {
  uint32_t abi_version;
  char message[508];
  sl_status device_error;
  sl_device device;
  sl_slot *slots;
  sl_stats stats;
  int64_t device_bytes;
};

enum { SL_IN, SL_OUT };

typedef struct {
  const char *name;
  sl_buffer *buffer;
  sl_type type;
  int rank;
  int direction;
} sl_argument;

/// An array as a kernel sees it. Strides are in elements.
typedef struct {
  void *data;
  int64_t stride[SL_MAX_RANK];
} sl_view;

static inline void sl_append_error(sl_context *ctx, const char *text) {
  size_t length = 0;
  while (ctx->message[length] != '\0') length++;
  while (*text != '\0' && length + 1 < sizeof ctx->message) ctx->message[length++] = *text++;
  ctx->message[length] = '\0';
}

static inline sl_status sl_fail(sl_context *ctx, sl_status status, const char *message) {
  ctx->message[0] = '\0';
  sl_append_error(ctx, message);
  if (status == SL_ERROR_DEVICE) ctx->device_error = status;
  return status;
}

static inline void *sl_allocate_zeroed(size_t bytes) {
  char *memory = (char *)malloc(bytes);
  for (size_t i = 0; memory != NULL && i < bytes; i++) memory[i] = 0;
  return memory;
}

static inline size_t sl_element_bytes(sl_type type) {
  const uint8_t bytes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
  return bytes[type];
}

static inline int32_t sl_extent(const sl_buffer *buffer, int axis) {
  return (int32_t)buffer->extent[axis];
}

static inline void sl_count_launch(sl_context *ctx) { ctx->stats.launches++; }

/// Fills in dense strides, and returns the size in bytes, or -1 if memory could not hold it.
static inline int64_t sl_dense_layout(sl_type type, int rank, const int64_t *extents,
                                      int64_t *strides) {
  const int64_t element = (int64_t)sl_element_bytes(type);
  int64_t count = 1;
  for (int axis = 0; axis < rank; axis++) {
    if (extents[axis] == 0) count = 0;
  }
  for (int axis = rank - 1; axis >= 0; axis--) {
    strides[axis] = count;
    if (count != 0 && count > PTRDIFF_MAX / element / extents[axis]) return -1;
    count *= extents[axis];
  }
  return count * element;
}

static inline bool sl_is_empty(const sl_buffer *buffer) {
  for (int axis = 0; axis < buffer->rank; axis++) {
    if (buffer->extent[axis] == 0) return true;
  }
  return false;
}

// Contexts.

static inline sl_context *sl_context_create(void) {
  sl_context *ctx = (sl_context *)sl_allocate_zeroed(sizeof(sl_context));
  if (ctx != NULL) ctx->abi_version = SL_ABI_VERSION;
  return ctx;
}

static inline void sl_free_on_device(sl_context *ctx, sl_block *block) {
  if (block->data != NULL) ctx->device.release(ctx, block->data);
  ctx->device_bytes -= (int64_t)block->bytes;
  block->data = NULL;
  block->bytes = 0;
}

static inline void sl_context_destroy(sl_context *ctx) {
  if (ctx == NULL || ctx->abi_version != SL_ABI_VERSION) return;
  while (ctx->slots != NULL) {
    sl_slot *slot = ctx->slots;
    ctx->slots = slot->next;
    free(slot->host.data);
    sl_free_on_device(ctx, &slot->device);
    sl_free_on_device(ctx, &slot->argument.device);
    free(slot);
  }
  if (ctx->device.state != NULL) ctx->device.close(ctx);
  free(ctx);
}

static inline sl_status sl_context_status(const sl_context *ctx) {
  if (ctx == NULL) return SL_ERROR_ARGUMENT;
  return ctx->abi_version == SL_ABI_VERSION ? ctx->device_error : (sl_status)SL_ERROR_VERSION;
}

/// Every release starts its context with the version and the message.
static inline const char *sl_error(const sl_context *ctx) {
  if (ctx == NULL) return "the context is NULL";
  return ctx->abi_version == SL_ABI_VERSION ? ctx->message
                                            : "the context comes from another release of sluice.h";
}

static inline sl_status sl_sync(sl_context *ctx) {
  SL_TRY(sl_context_status(ctx));
  return ctx->device.state == NULL ? (sl_status)SL_OK : ctx->device.wait(ctx);
}

static inline sl_stats sl_context_stats(const sl_context *ctx) { return ctx->stats; }

/// Whether the device of `api` still has to be opened.
static inline sl_status sl_needs_device(sl_context *ctx, int api, bool *needs) {
  *needs = ctx->device.state == NULL;
  if (*needs || ctx->device.api == api) return SL_OK;
  return sl_fail(ctx, SL_ERROR_ARGUMENT, "a context cannot serve both CUDA and OpenCL");
}

static inline sl_status sl_reserve_on_device(sl_context *ctx, sl_block *block, size_t bytes) {
  if (bytes <= block->bytes) return SL_OK;
  sl_free_on_device(ctx, block);
  SL_TRY(ctx->device.allocate(ctx, bytes, &block->data));
  block->bytes = bytes;
  ctx->device_bytes += (int64_t)bytes;
  ctx->stats.device_allocations++;
  if (ctx->device_bytes > ctx->stats.peak_device_bytes)
    ctx->stats.peak_device_bytes = ctx->device_bytes;
  return SL_OK;
}

static inline sl_status sl_find_slot(sl_context *ctx, int number, sl_slot **found) {
  for (*found = ctx->slots; *found != NULL; *found = (*found)->next) {
    if ((*found)->number == number) return SL_OK;
  }
  *found = (sl_slot *)sl_allocate_zeroed(sizeof(sl_slot));
  if (*found == NULL) return sl_fail(ctx, SL_ERROR_MEMORY, "out of memory");
  (*found)->next = ctx->slots;
  (*found)->number = number;
  ctx->slots = *found;
  return SL_OK;
}

// Buffers.

static inline sl_status sl_describe(sl_buffer *buffer, sl_context *ctx, const void *data,
                                    sl_type type, int rank, const int64_t *extents,
                                    const int64_t *strides) {
  if (type < SL_BOOL || type > SL_F64)
    return sl_fail(ctx, SL_ERROR_ARGUMENT, "unknown element type");
  if (rank < 1 || rank > SL_MAX_RANK || extents == NULL)
    return sl_fail(ctx, SL_ERROR_ARGUMENT, "an array has 1 to 6 extents");
  buffer->abi_version = SL_ABI_VERSION;
  buffer->ctx = ctx;
  buffer->host = (char *)data;
  buffer->type = type;
  buffer->rank = rank;
  buffer->host_is_stale = false;
  buffer->device_is_stale = true;
  for (int axis = 0; axis < rank; axis++) {
    if (extents[axis] < 0 || extents[axis] > SL_MAX_EXTENT)
      return sl_fail(ctx, SL_ERROR_SHAPE, "an extent is negative or too large");
    buffer->extent[axis] = extents[axis];
  }
  if (sl_dense_layout(type, rank, extents, buffer->stride) < 0)
    return sl_fail(ctx, SL_ERROR_SHAPE, "the array is larger than a pointer can reach");
  if (sl_is_empty(buffer)) return SL_OK;

  const size_t element = sl_element_bytes(type);
  if (data == NULL || (uintptr_t)data % element != 0)
    return sl_fail(ctx, SL_ERROR_ARGUMENT, "the data is NULL, or not aligned for its type");
  int64_t span = 1;
  for (int axis = rank - 1; strides != NULL && axis >= 0; axis--) {
    if (extents[axis] == 1) continue;
    if (axis == rank - 1 ? strides[axis] != 1
                         : strides[axis] < span ||
                               strides[axis] > PTRDIFF_MAX / (int64_t)element / extents[axis]) {
      return sl_fail(ctx, SL_ERROR_ARGUMENT,
                     "the last stride must be 1, and each other must step past what it spans");
    }
    buffer->stride[axis] = strides[axis];
    span += (extents[axis] - 1) * strides[axis];
  }
  return SL_OK;
}

static inline sl_buffer *sl_wrap(sl_context *ctx, const void *data, sl_type type, int rank,
                                 const int64_t *extents, const int64_t *strides) {
  if (ctx == NULL || ctx->abi_version != SL_ABI_VERSION) return NULL;
  sl_buffer *buffer = (sl_buffer *)sl_allocate_zeroed(sizeof(sl_buffer));
  if (buffer == NULL) {
    sl_fail(ctx, SL_ERROR_MEMORY, "out of memory");
  } else if (sl_describe(buffer, ctx, data, type, rank, extents, strides) != SL_OK) {
    free(buffer);
    return NULL;
  }
  return buffer;
}

static inline sl_buffer *sl_wrap1d(sl_context *ctx, const void *data, sl_type type,
                                   int64_t length) {
  return sl_wrap(ctx, data, type, 1, &length, NULL);
}

static inline sl_buffer *sl_wrap2d(sl_context *ctx, const void *data, sl_type type, int64_t height,
                                   int64_t width) {
  const int64_t extents[] = {height, width};
  return sl_wrap(ctx, data, type, 2, extents, NULL);
}

static inline sl_buffer *sl_wrap3d(sl_context *ctx, const void *data, sl_type type, int64_t outer,
                                   int64_t middle, int64_t inner) {
  const int64_t extents[] = {outer, middle, inner};
  return sl_wrap(ctx, data, type, 3, extents, NULL);
}

/// A buffer for a plain pointer. The context owns it, and keeps its device memory for the next
/// call.
static inline sl_status sl_wrap_argument(sl_context *ctx, int position, const void *data,
                                         sl_type type, int rank, const int64_t *extents,
                                         sl_buffer **buffer) {
  sl_slot *slot;
  SL_TRY(sl_context_status(ctx));
  SL_TRY(sl_find_slot(ctx, position, &slot));
  *buffer = &slot->argument;
  return sl_describe(*buffer, ctx, data, type, rank, extents, NULL);
}

/// Lets the caller change or free the host's memory.
static inline sl_status sl_finish_upload(sl_buffer *buffer) {
  if (!buffer->may_be_uploading) return SL_OK;
  buffer->may_be_uploading = false;
  return sl_sync(buffer->ctx);
}

static inline void sl_release(sl_buffer *buffer) {
  if (buffer == NULL || buffer->abi_version != SL_ABI_VERSION) return;
  sl_finish_upload(buffer);
  sl_free_on_device(buffer->ctx, &buffer->device);
  free(buffer);
}

// Copies.

static inline sl_status sl_run_copy(sl_context *ctx, const sl_copy *copy) {
  SL_TRY(ctx->device.copy(ctx, copy));
  *(copy->to_device ? &ctx->stats.to_device_bytes : &ctx->stats.to_host_bytes) +=
      (int64_t)(copy->width * copy->rows);
  *(copy->to_device ? &ctx->stats.to_device_copies : &ctx->stats.to_host_copies) += 1;
  return SL_OK;
}

/// Copies the whole buffer, in as few rectangles as its strides allow.
static inline sl_status sl_transfer(sl_buffer *buffer, bool to_device) {
  if (sl_is_empty(buffer)) return SL_OK;
  const int64_t *extent = buffer->extent;
  const int64_t *stride = buffer->stride;
  int axis = buffer->rank - 1;
  int64_t width = 1;
  while (axis >= 0 && (extent[axis] == 1 || stride[axis] == width)) width *= extent[axis--];
  const int64_t pitch = axis >= 0 ? stride[axis] : width;
  int64_t rows = 1;
  while (axis >= 0 && (extent[axis] == 1 || stride[axis] == rows * pitch)) rows *= extent[axis--];
  int64_t rectangles = 1;
  for (int outer = 0; outer <= axis; outer++) rectangles *= extent[outer];

  const size_t element = sl_element_bytes(buffer->type);
  for (int64_t i = 0; i < rectangles; i++) {
    int64_t start = 0;
    int64_t rest = i;
    for (int outer = axis; outer >= 0; rest /= extent[outer--])
      start += rest % extent[outer] * stride[outer];
    const sl_copy copy = {buffer->host + (size_t)start * element,
                          (size_t)pitch * element,
                          buffer->device.data,
                          (size_t)(i * rows * width) * element,
                          (size_t)width * element,
                          (size_t)rows,
                          to_device};
    SL_TRY(sl_run_copy(buffer->ctx, &copy));
  }
  return SL_OK;
}

static inline sl_status sl_update_host(sl_buffer *buffer) {
  if (buffer == NULL) return SL_ERROR_ARGUMENT;
  if (buffer->abi_version != SL_ABI_VERSION) return SL_ERROR_VERSION;
  SL_TRY(buffer->ctx->device_error);
  if (buffer->host_is_stale) SL_TRY(sl_transfer(buffer, false));
  buffer->host_is_stale = false;
  return SL_OK;
}

static inline const void *sl_host_read(sl_buffer *buffer) {
  return sl_update_host(buffer) == SL_OK ? buffer->host : NULL;
}

static inline void *sl_host_write(sl_buffer *buffer) {
  if (sl_update_host(buffer) != SL_OK || sl_finish_upload(buffer) != SL_OK) return NULL;
  buffer->device_is_stale = true;
  return buffer->host;
}

static inline sl_status sl_fetch_scalar(sl_context *ctx, const sl_view *view, void *result,
                                        size_t bytes) {
  const sl_copy copy = {(char *)result, bytes, view->data, 0, bytes, 1, false};
  return sl_run_copy(ctx, &copy);
}

// Calls.

/// The bytes from the first to the last of the part of `buffer` that has axes `axis` and after.
static inline uintptr_t sl_span(const sl_buffer *buffer, int axis) {
  int64_t span = 1;
  for (; axis < buffer->rank; axis++) span += (buffer->extent[axis] - 1) * buffer->stride[axis];
  return (uintptr_t)span * sl_element_bytes(buffer->type);
}

/// Whether two such parts share a byte. Windows into one image may interleave without doing so.
static inline bool sl_overlap(const sl_buffer *a, uintptr_t a_start, int a_axis, const sl_buffer *b,
                              uintptr_t b_start, int b_axis) {
  const uintptr_t a_span = sl_span(a, a_axis);
  const uintptr_t b_span = sl_span(b, b_axis);
  if (a_start >= b_start + b_span || b_start >= a_start + a_span) return false;
  const bool a_is_row = a_axis == a->rank - 1;
  const bool b_is_row = b_axis == b->rank - 1;
  if (a_is_row && b_is_row) return true;
  if (a_is_row || (!b_is_row && b_span > a_span))
    return sl_overlap(b, b_start, b_axis, a, a_start, a_axis);
  const uintptr_t step = (uintptr_t)a->stride[a_axis] * sl_element_bytes(a->type);
  uintptr_t i = b_start > a_start && a->extent[a_axis] > 1 ? (b_start - a_start) / step : 0;
  for (; i < (uintptr_t)a->extent[a_axis] && a_start + i * step < b_start + b_span; i++) {
    if (sl_overlap(a, a_start + i * step, a_axis + 1, b, b_start, b_axis)) return true;
  }
  return false;
}

static inline sl_status sl_refuse(sl_context *ctx, sl_status status, const char *pipeline,
                                  const char *name, const char *fault, const char *detail) {
  const char *const parts[] = {": ", name, fault, detail};
  sl_fail(ctx, status, pipeline);
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) sl_append_error(ctx, parts[i]);
  return status;
}

static inline sl_status sl_begin_call(sl_context *ctx, const char *pipeline,
                                      const sl_argument *arguments, int count) {
  static const char *const types[] = {"bool", "u8",  "i8",  "u16", "i16", "u32",
                                      "i32",  "u64", "i64", "f16", "f32", "f64"};
  SL_TRY(sl_context_status(ctx));
  for (int i = 0; i < count; i++) {
    const char *name = arguments[i].name;
    const sl_buffer *buffer = arguments[i].buffer;
    const char rank[] = {(char)('0' + arguments[i].rank), '\0'};
    if (buffer == NULL) return sl_refuse(ctx, SL_ERROR_ARGUMENT, pipeline, name, " is NULL", "");
    if (buffer->abi_version != SL_ABI_VERSION)
      return sl_refuse(ctx, SL_ERROR_VERSION, pipeline, name,
                       " comes from another release of sluice.h", "");
    if (buffer->ctx != ctx)
      return sl_refuse(ctx, SL_ERROR_ARGUMENT, pipeline, name, " belongs to another context", "");
    if (buffer->type != arguments[i].type)
      return sl_refuse(ctx, SL_ERROR_ARGUMENT, pipeline, name, " must hold ",
                       types[arguments[i].type]);
    if (buffer->rank != arguments[i].rank)
      return sl_refuse(ctx, SL_ERROR_SHAPE, pipeline, name, " must have rank ", rank);
    for (int j = 0; j < i; j++) {
      const sl_buffer *other = arguments[j].buffer;
      if ((arguments[i].direction == SL_OUT || arguments[j].direction == SL_OUT) &&
          !sl_is_empty(buffer) && !sl_is_empty(other) &&
          sl_overlap(buffer, (uintptr_t)buffer->host, 0, other, (uintptr_t)other->host, 0)) {
        return sl_refuse(ctx, SL_ERROR_ARGUMENT, pipeline, name, " overlaps ", arguments[j].name);
      }
    }
  }
  return SL_OK;
}

static inline sl_status sl_host_input(sl_buffer *buffer, sl_view *view) {
  view->data = buffer->host;
  for (int axis = 0; axis < SL_MAX_RANK; axis++) view->stride[axis] = buffer->stride[axis];
  return sl_update_host(buffer);
}

/// For an array that a kernel writes whole.
static inline sl_status sl_host_output(sl_buffer *buffer, sl_view *view) {
  buffer->host_is_stale = false;
  buffer->device_is_stale = true;
  SL_TRY(sl_finish_upload(buffer));
  return sl_host_input(buffer, view);
}

static inline sl_status sl_device_view(sl_buffer *buffer, sl_view *view) {
  const int64_t bytes = sl_dense_layout(buffer->type, buffer->rank, buffer->extent, view->stride);
  SL_TRY(sl_reserve_on_device(buffer->ctx, &buffer->device, (size_t)bytes));
  view->data = buffer->device.data;
  return SL_OK;
}

static inline sl_status sl_device_input(sl_buffer *buffer, sl_view *view) {
  SL_TRY(sl_device_view(buffer, view));
  if (!buffer->device_is_stale) return SL_OK;
  SL_TRY(sl_transfer(buffer, true));
  buffer->device_is_stale = false;
  buffer->may_be_uploading = true;
  return SL_OK;
}

static inline sl_status sl_device_output(sl_buffer *buffer, sl_view *view) {
  SL_TRY(sl_device_view(buffer, view));
  buffer->device_is_stale = false;
  buffer->host_is_stale = true;
  return SL_OK;
}

static inline sl_status sl_plan_scratch(sl_context *ctx, int number, sl_type type, int rank,
                                        const int64_t *extents, sl_view *view, sl_slot **slot,
                                        size_t *bytes) {
  const int64_t size = sl_dense_layout(type, rank, extents, view->stride);
  if (size < 0)
    return sl_fail(ctx, SL_ERROR_MEMORY, "a temporary array is larger than a pointer can reach");
  *bytes = (size_t)size;
  return sl_find_slot(ctx, number, slot);
}

/// A temporary array, aligned for any vector. What the slot held before is lost.
static inline sl_status sl_host_scratch(sl_context *ctx, int number, sl_type type, int rank,
                                        const int64_t *extents, sl_view *view) {
  const size_t alignment = 128;
  sl_slot *slot = NULL;
  size_t bytes = 0;
  SL_TRY(sl_plan_scratch(ctx, number, type, rank, extents, view, &slot, &bytes));
  if (bytes + alignment > slot->host.bytes) {
    free(slot->host.data);
    slot->host.data = malloc(bytes + alignment);
    slot->host.bytes = slot->host.data == NULL ? 0 : bytes + alignment;
    if (slot->host.data == NULL)
      return sl_fail(ctx, SL_ERROR_MEMORY, "out of memory for a temporary array");
  }
  view->data = (char *)slot->host.data + (alignment - (uintptr_t)slot->host.data % alignment);
  return SL_OK;
}

static inline sl_status sl_device_scratch(sl_context *ctx, int number, sl_type type, int rank,
                                          const int64_t *extents, sl_view *view) {
  sl_slot *slot = NULL;
  size_t bytes = 0;
  SL_TRY(sl_plan_scratch(ctx, number, type, rank, extents, view, &slot, &bytes));
  SL_TRY(sl_reserve_on_device(ctx, &slot->device, bytes));
  view->data = slot->device.data;
  return SL_OK;
}

// Halves.

static inline void sl_copy_bits(void *to, const void *from, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) ((char *)to)[i] = ((const char *)from)[i];
}

static inline float sl_f16_to_float(sl_f16 half) {
  const uint32_t magnitude = half & 0x7FFFu;
  const float subnormal = (float)(int32_t)magnitude * (1.0f / 16777216);
  uint32_t bits;
  sl_copy_bits(&bits, &subnormal, sizeof bits);
  if (magnitude >= 0x400u)
    bits = (magnitude << 13) + (magnitude >= 0x7C00u ? 0x70000000u : 0x38000000u);
  bits |= (half & 0x8000u) << 16;
  float value;
  sl_copy_bits(&value, &bits, sizeof value);
  return value;
}

static inline sl_f16 sl_f16_from_bits(uint32_t bits) {
  const uint32_t sign = bits >> 16 & 0x8000u;
  const uint32_t magnitude = bits & 0x7FFFFFFFu;
  if (magnitude > 0x7F800000u) return (sl_f16)(sign | 0x7E00u);
  if (magnitude >= 0x47800000u) return (sl_f16)(sign | 0x7C00u);
  if (magnitude < 0x33000000u) return (sl_f16)sign;
  // A subnormal result loses more bits, and shows its leading 1.
  const bool is_normal = magnitude >= 0x38800000u;
  const uint32_t digits = is_normal ? magnitude - 0x38000000u : (magnitude & 0x7FFFFFu) | 0x800000u;
  const uint32_t lost = is_normal ? 13 : 126 - (magnitude >> 23);
  return (sl_f16)(sign | (digits + (1u << (lost - 1)) - 1 + (digits >> lost & 1)) >> lost);
}

static inline sl_f16 sl_f16_from_float(float value) {
  uint32_t bits;
  sl_copy_bits(&bits, &value, sizeof bits);
  return sl_f16_from_bits(bits);
}

static inline sl_f16 sl_f16_from_double(double value) {
  // Rounding to odd on the way through float keeps the second rounding right.
  const float nearest = (float)value;
  uint32_t bits;
  sl_copy_bits(&bits, &nearest, sizeof bits);
  if ((double)nearest < value || (double)nearest > value)
    bits = (((double)nearest > value) == (value > 0) ? bits - 1 : bits) | 1;
  return sl_f16_from_bits(bits);
}

#endif
