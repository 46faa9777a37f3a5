// Contexts, with their errors and their memory.
#ifndef SLUICE_INTERNAL_CONTEXT_H
#define SLUICE_INTERNAL_CONTEXT_H

#include <stdarg.h>

#if __STDC_HOSTED__
#include <stdlib.h>
#include <string.h>
#else
void *malloc(size_t bytes);
void free(void *memory);
void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int byte, size_t bytes);
#endif

#define SL_TRY(call)                          \
  do {                                        \
    const sl_status sl_result = (call);       \
    if (sl_result != SL_OK) return sl_result; \
  } while (0)

enum { SL_HOST = 1, SL_DEVICE = 2, SL_EITHER = 4 };
enum { SL_API_NONE, SL_API_CUDA, SL_API_OPENCL };

/// One end of a copy. `memory` may be a handle, so the offset is kept apart. All are in bytes.
typedef struct {
  int side;
  void *memory;
  size_t offset;
  /// From one row to the next, and from one plane to the next. That is a whole number of rows.
  size_t pitch;
  size_t plane_pitch;
} sl_rows;

typedef struct {
  sl_rows to;
  sl_rows from;
  size_t width;
  size_t rows;
  /// Only a copy between the host and the device has more than one.
  size_t planes;
} sl_copy;

/// What a target's header installs in a context. Work is done in the order of these calls.
typedef struct {
  int api;
  /// CUDA's number for the device.
  int id;
  void *state;
  sl_status (*allocate)(sl_context *ctx, size_t bytes, void **memory);
  void (*release)(sl_context *ctx, void *memory);
  /// Whether kernels can use that much of the caller's memory, with elements of that size.
  bool (*can_adopt)(sl_context *ctx, void *memory, size_t bytes, size_t element_bytes);
  /// A copy to the host waits.
  sl_status (*copy)(sl_context *ctx, const sl_copy *copy);
  /// Zeroes the destination.
  sl_status (*fill)(sl_context *ctx, const sl_copy *copy);
  /// Starts what has been enqueued. NULL if the device needs no telling.
  sl_status (*submit)(sl_context *ctx);
  /// Reports any work that has failed.
  sl_status (*wait)(sl_context *ctx);
  void (*close)(sl_context *ctx);
  /// Whether work is being recorded for later, and not done. NULL if it never is.
  bool (*is_captured)(sl_context *ctx);
} sl_device;

/// An array's memory on one side. sl_swap moves it from buffer to buffer.
typedef struct {
  void *data;
  int64_t stride[SL_MAX_RANK];
  /// The runtime's own memory only grows, so that later calls at one size allocate nothing.
  size_t capacity;
  void *allocation;
  /// The caller's memory must go back to this buffer.
  sl_buffer *home;
  /// An upload may be reading it until the context has waited this many times.
  uint64_t busy_until;
} sl_memory;

/// Disjoint boxes, oldest first. The room past the limit is for the pieces of one that is cut.
enum { SL_MAX_STALE = 16, SL_MAX_PIECES = 2 * SL_MAX_RANK };
typedef struct {
  int count;
  sl_box box[SL_MAX_STALE + SL_MAX_PIECES];
} sl_boxes;

struct sl_buffer {
  uint32_t abi_version;
  sl_context *ctx;
  sl_type type;
  int rank;
  sl_box whole;
  /// If it were dense.
  size_t bytes;
  uint64_t stamp;
  sl_memory host;
  sl_memory device;
  /// For each side, the buffer that now has the memory that the caller gave to this one.
  sl_buffer *holder[2];
  /// For each side, what is newer on the other.
  sl_boxes stale[2];
  bool is_attached;
  /// False only if none of the caller's other buffers has memory in common with it.
  bool may_share;
  /// Whether a call failed after it began to write it.
  bool is_lost;
  /// While it is a running call's output: its stamp when that began.
  uint64_t stamp_at_call;
  sl_buffer *next;
  sl_buffer **link;

  // Only for a slot, which is a buffer that the context owns.
  const void *owner;
  int number;
  /// The call that last took it as a temporary.
  uint64_t call;
  size_t most_device_bytes;
  /// What it was computed from, and its stamp after that.
  sl_memory key;
  uint64_t kept_stamp;
};

struct sl_context {
  uint32_t abi_version;
  char message[508];
  sl_status sticky_error;
  sl_device device;
  sl_allocator host_allocator;
  sl_allocator device_allocator;
  sl_buffer *wrapped;
  sl_buffer *slots;
  /// For each side, room that is not kept: to exchange two arrays' contents, or for line buffers.
  sl_memory spare[2];
  sl_memory counters;
  bool are_counters_zero;
  /// Once work has been captured, device memory that it may use is kept to the end.
  bool has_captured;
  /// A capture has refused an element to the host, which fails only the call at hand.
  bool is_fetch_refused;
  struct sl_retired *retired;
  uint64_t calls;
  uint64_t stamps;
  uint64_t waits;
  sl_stats stats;
  int64_t device_bytes;
  /// What a target that has no device keeps, and the function that frees it.
  void *extension;
  void (*close_extension)(sl_context *ctx);
};

// Errors.

static inline void sl_append_error(sl_context *ctx, const char *text) {
  size_t length = 0;
  while (ctx->message[length] != '\0') length++;
  while (*text != '\0' && length + 1 < sizeof ctx->message) ctx->message[length++] = *text++;
  ctx->message[length] = '\0';
}

/// Records an error, unless an earlier one has stuck.
static inline sl_status sl_report(sl_context *ctx, sl_status status, const char *message) {
  if (ctx->sticky_error != SL_OK) return status;
  ctx->message[0] = '\0';
  sl_append_error(ctx, message);
  if (status == SL_ERROR_DEVICE) ctx->sticky_error = status;
  return status;
}

static inline void sl_abandon_call(sl_context *ctx);

/// An error that ends a call, in the form "subject: name fault detail".
static inline sl_status sl_refuse(sl_context *ctx, sl_status status, const char *subject,
                                  const char *name, const char *fault, const char *detail) {
  const char *const words[] = {*name == '\0' ? "" : ": ", name, fault, detail};
  if (ctx->sticky_error == SL_OK) {
    sl_report(ctx, status, subject);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) sl_append_error(ctx, words[i]);
  }
  sl_abandon_call(ctx);
  return status;
}

static inline sl_status sl_fail(sl_context *ctx, sl_status status, const char *message) {
  return sl_refuse(ctx, status, message, "", "", "");
}

static inline sl_status sl_context_status(sl_context *ctx) {
  if (ctx == NULL) return SL_ERROR_ARGUMENT;
  if (ctx->abi_version != SL_ABI_VERSION) return SL_ERROR_VERSION;
  if (!ctx->is_fetch_refused) return ctx->sticky_error;
  ctx->is_fetch_refused = false;
  return SL_ERROR_ARGUMENT;
}

/// Every release starts its context with the version and the message.
static inline const char *sl_error(const sl_context *ctx) {
  if (ctx == NULL) return "the context is NULL";
  return ctx->abi_version == SL_ABI_VERSION ? ctx->message
                                            : "the context comes from another release of sluice.h";
}

// Memory.

static inline bool sl_is_captured(sl_context *ctx) {
  const bool is_captured = ctx->device.is_captured != NULL && ctx->device.is_captured(ctx);
  ctx->has_captured = ctx->has_captured || is_captured;
  return is_captured;
}

static inline sl_status sl_sync(sl_context *ctx) {
  if (ctx == NULL || ctx->abi_version != SL_ABI_VERSION) return sl_context_status(ctx);
  if (sl_is_captured(ctx))
    return sl_report(ctx, SL_ERROR_ARGUMENT,
                     "a stream that is being captured cannot be waited for");
  ctx->waits++;
  // What was enqueued before an error still runs.
  if (ctx->device.api != SL_API_NONE) ctx->device.wait(ctx);
  return ctx->sticky_error;
}

/// Lets host memory be changed or freed.
static inline sl_status sl_finish_uploads(sl_context *ctx, const sl_memory *memory) {
  return memory->busy_until > ctx->waits ? sl_sync(ctx) : (sl_status)SL_OK;
}

static inline void *sl_allocate_zeroed(const sl_allocator *allocator, size_t bytes) {
  void *memory = allocator->allocate(allocator->user, bytes);
  return memory == NULL ? NULL : memset(memory, 0, bytes);
}

static inline void sl_free(sl_context *ctx, void *allocation) {
  ctx->host_allocator.release(ctx->host_allocator.user, allocation);
}

typedef struct sl_retired {
  struct sl_retired *next;
  void *allocation;
} sl_retired;

static inline void sl_free_on_device(sl_context *ctx, void *allocation) {
  if (ctx->device_allocator.allocate == NULL) {
    ctx->device.release(ctx, allocation);
  } else {
    sl_sync(ctx);
    ctx->device_allocator.release(ctx->device_allocator.user, allocation);
  }
}

/// With no room to note it, the memory is never freed, which is safe.
static inline void sl_retire(sl_context *ctx, void *allocation) {
  sl_retired *entry = (sl_retired *)sl_allocate_zeroed(&ctx->host_allocator, sizeof *entry);
  if (entry == NULL) return;
  entry->next = ctx->retired;
  entry->allocation = allocation;
  ctx->retired = entry;
}

/// Frees the runtime's memory, or lets go of the caller's.
static inline void sl_drop(sl_context *ctx, sl_memory *memory, int side) {
  const sl_memory old = *memory;
  memory->data = memory->allocation = NULL;
  memory->capacity = 0;
  memory->home = NULL;
  sl_finish_uploads(ctx, &old);
  if (side == SL_DEVICE && !sl_is_captured(ctx) && old.home != NULL) sl_sync(ctx);
  if (old.allocation == NULL) return;
  if (side == SL_DEVICE) ctx->device_bytes -= (int64_t)old.capacity;
  if (side == SL_HOST) {
    sl_free(ctx, old.allocation);
  } else if (ctx->has_captured) {
    sl_retire(ctx, old.allocation);
  } else {
    sl_free_on_device(ctx, old.allocation);
  }
}

static inline sl_status sl_require_device(sl_context *ctx) {
  if (ctx->device.api != SL_API_NONE) return SL_OK;
  return sl_report(ctx, SL_ERROR_NO_DEVICE,
                   "no device is open: call sl_cuda_start or sl_opencl_start first");
}

static inline sl_status sl_grow(sl_context *ctx, sl_memory *memory, int side, size_t bytes) {
  // Host memory suits any vector. Device memory holds whole words, which narrow atomics work on.
  const size_t alignment = side == SL_HOST ? 128 : 1;
  const size_t capacity = (bytes + 3) / 4 * 4;
  const sl_allocator *allocator = side == SL_HOST ? &ctx->host_allocator : &ctx->device_allocator;
  if (side == SL_DEVICE) SL_TRY(sl_require_device(ctx));
  sl_drop(ctx, memory, side);
  SL_TRY(ctx->sticky_error);
  void *allocation = NULL;
  if (allocator->allocate == NULL) {
    SL_TRY(ctx->device.allocate(ctx, capacity, &allocation));
  } else {
    allocation = allocator->allocate(allocator->user, capacity + alignment - 1);
  }
  if (allocation == NULL) return sl_fail(ctx, SL_ERROR_MEMORY, "out of memory for an array");
  memory->allocation = allocation;
  memory->data = (char *)allocation + ((0 - (uintptr_t)allocation) & (alignment - 1));
  memory->capacity = capacity;
  if (side == SL_HOST) return SL_OK;
  ctx->device_bytes += (int64_t)capacity;
  ctx->stats.device_allocations++;
  if (ctx->device_bytes > ctx->stats.peak_device_bytes)
    ctx->stats.peak_device_bytes = ctx->device_bytes;
  return SL_OK;
}

/// Memory that has to grow loses its contents.
static inline sl_status sl_reserve(sl_context *ctx, sl_memory *memory, int side, size_t bytes) {
  return bytes <= memory->capacity ? (sl_status)SL_OK : sl_grow(ctx, memory, side, bytes);
}

// Contexts.

static inline void *sl_default_allocate(void *user, size_t bytes) {
  (void)user;
  return malloc(bytes);
}

static inline void sl_default_release(void *user, void *memory) {
  (void)user;
  free(memory);
}

static inline sl_context *sl_context_create_with(const sl_allocator *host,
                                                 const sl_allocator *device) {
  const sl_allocator standard = {sl_default_allocate, sl_default_release, NULL};
  if (host == NULL) host = &standard;
  sl_context *ctx = (sl_context *)sl_allocate_zeroed(host, sizeof(sl_context));
  if (ctx == NULL) return NULL;
  ctx->abi_version = SL_ABI_VERSION;
  ctx->host_allocator = *host;
  if (device != NULL) ctx->device_allocator = *device;
  return ctx;
}

static inline sl_context *sl_context_create(void) { return sl_context_create_with(NULL, NULL); }

static inline void sl_delete(sl_buffer *buffer);

static inline void sl_context_destroy(sl_context *ctx) {
  if (ctx == NULL || ctx->abi_version != SL_ABI_VERSION) return;
  while (ctx->slots != NULL) sl_delete(ctx->slots);
  for (int side = SL_HOST; side <= SL_DEVICE; side++) sl_drop(ctx, &ctx->spare[side - 1], side);
  sl_drop(ctx, &ctx->counters, SL_DEVICE);
  while (ctx->retired != NULL) {
    sl_retired *entry = ctx->retired;
    ctx->retired = entry->next;
    sl_free_on_device(ctx, entry->allocation);
    sl_free(ctx, entry);
  }
  if (ctx->device.api != SL_API_NONE) ctx->device.close(ctx);
  if (ctx->extension != NULL) ctx->close_extension(ctx);
  sl_free(ctx, ctx);
}

static inline sl_stats sl_context_stats(const sl_context *ctx) { return ctx->stats; }

static inline void sl_count_launch(sl_context *ctx) { ctx->stats.launches++; }

/// Gives the context an extension of zeros, unless it has one.
static inline sl_status sl_extend(sl_context *ctx, size_t bytes, void (*close)(sl_context *ctx)) {
  SL_TRY(sl_context_status(ctx));
  if (ctx->extension == NULL) ctx->extension = sl_allocate_zeroed(&ctx->host_allocator, bytes);
  if (ctx->extension == NULL) return sl_fail(ctx, SL_ERROR_MEMORY, "out of memory");
  ctx->close_extension = close;
  return SL_OK;
}

/// Whether a device can be installed.
static inline sl_status sl_require_no_device(sl_context *ctx) {
  SL_TRY(sl_context_status(ctx));
  if (ctx->device.api == SL_API_NONE) return SL_OK;
  return sl_fail(ctx, SL_ERROR_ARGUMENT,
                 "the context has a device already: it serves one CUDA stream or OpenCL queue");
}

#endif
