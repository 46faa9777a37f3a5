// The Sluice runtime: contexts, and buffers that know where their data is current.
// C11 that is also C++. It has no global state, and never prints, aborts or exits.
#ifndef SLUICE_H
#define SLUICE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if __STDC_HOSTED__
#include <stdlib.h>
#include <string.h>
#else
void *malloc(size_t bytes);
void free(void *memory);
void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int byte, size_t bytes);
#endif

/// Changes whenever the structs below do. Files of different versions refuse each other's handles.
#define SL_ABI_VERSION 5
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
// clang-format off
enum { SL_BOOL, SL_U8, SL_I8, SL_U16, SL_I16, SL_U32, SL_I32, SL_U64, SL_I64, SL_F16, SL_F32, SL_F64 };
// clang-format on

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
  /// On HVX: how often a table was put in the order that vector instructions want.
  int64_t table_layouts;
} sl_stats;

/// `allocate` returns NULL when it cannot. On a device it returns a CUDA pointer or a cl_mem.
typedef struct {
  void *(*allocate)(void *user, size_t bytes);
  void (*release)(void *user, void *memory);
  void *user;
} sl_allocator;

typedef struct sl_context sl_context;
typedef struct sl_buffer sl_buffer;

/// Half open on each axis. Axes past an array's rank run from 0 to 1.
typedef struct {
  int32_t begin[SL_MAX_RANK];
  int32_t end[SL_MAX_RANK];
} sl_box;

/// Some of a buffer's elements: those of `box` from `first` up to `last`, in row-major order.
typedef struct {
  sl_buffer *buffer;
  sl_box box;
  int64_t first;
  int64_t last;
} sl_part;

// ---- For callers. A context and its buffers belong to one thread at a time. ----

/// NULL if there is no memory. A device is opened by the first call that needs one.
static inline sl_context *sl_context_create(void);
/// The same with the caller's allocators. Either may be NULL.
static inline sl_context *sl_context_create_with(const sl_allocator *host,
                                                 const sl_allocator *device);
/// Release the context's buffers first.
static inline void sl_context_destroy(sl_context *ctx);
/// What went wrong last.
static inline const char *sl_error(const sl_context *ctx);
/// Waits for everything enqueued, also after an error.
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
/// The same over a CUDA pointer or a cl_mem, once the context's device is open.
static inline sl_buffer *sl_wrap_device(sl_context *ctx, void *memory, sl_type type, int rank,
                                        const int64_t *extents, const int64_t *strides);
/// The same over a `DLTensor *`. As a macro, it needs dlpack.h only where it is used.
#define sl_wrap_dlpack(ctx, tensor)                                                             \
  sl_wrap_tensor(ctx, (tensor)->data, (tensor)->byte_offset, (int)(tensor)->device.device_type, \
                 (tensor)->device.device_id, (tensor)->dtype.code, (tensor)->dtype.bits,        \
                 (tensor)->dtype.lanes, (tensor)->ndim, (tensor)->shape, (tensor)->strides)
/// Points a buffer at other memory of the same layout, whose contents become the buffer's.
static inline sl_status sl_rebind(sl_buffer *buffer, const void *data);
static inline sl_status sl_rebind_device(sl_buffer *buffer, void *memory);
/// Makes a record's member that points at the buffer's memory use the buffer, and stay resident.
static inline sl_status sl_attach(sl_buffer *buffer);
/// Undoes that, and brings the caller's memory up to date.
static inline sl_status sl_detach(sl_buffer *buffer);
/// Waits until the device has done with the buffer's memory. Results that were never read are
/// discarded, unless another buffer shares that memory.
static inline void sl_release(sl_buffer *buffer);

static inline sl_context *sl_context_of(const sl_buffer *buffer);
static inline sl_type sl_element_type(const sl_buffer *buffer);
static inline int sl_rank(const sl_buffer *buffer);
static inline int32_t sl_extent(const sl_buffer *buffer, int axis);
/// In elements, of the memory that sl_host_read or sl_device_read returns.
static inline int64_t sl_stride(const sl_buffer *buffer, int axis);
static inline int64_t sl_device_stride(const sl_buffer *buffer, int axis);

/// Each returns the array's memory on that side, or NULL after an error. `read` brings it up to
/// date. `write` does so too, and makes the other side stale. `overwrite` copies nothing, since the
/// caller will write every element.
static inline const void *sl_host_read(sl_buffer *buffer);
static inline void *sl_host_write(sl_buffer *buffer);
static inline void *sl_host_overwrite(sl_buffer *buffer);
static inline void *sl_device_read(sl_buffer *buffer);
static inline void *sl_device_write(sl_buffer *buffer);
static inline void *sl_device_overwrite(sl_buffer *buffer);

/// Parts are values. Ranges are half open, and are clipped.
static inline sl_part sl_whole(sl_buffer *buffer);
static inline sl_part sl_narrow(sl_part part, int axis, int64_t begin, int64_t end);
/// A run of the part's elements, in row-major order. Narrow first.
static inline sl_part sl_elements(sl_part part, int64_t begin, int64_t end);

/// The same for a part. They still return the start of the whole array. Write one part before
/// asking for the next.
static inline const void *sl_host_read_part(sl_part part);
static inline void *sl_host_write_part(sl_part part);
static inline void *sl_host_overwrite_part(sl_part part);
static inline void *sl_device_read_part(sl_part part);
static inline void *sl_device_write_part(sl_part part);
static inline void *sl_device_overwrite_part(sl_part part);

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

#ifdef SL_STRICT_FP
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error "This file was generated with --strict-fp, and cannot be built with -ffast-math"
#endif
// SL_OPAQUE hides where a float came from, so that no flag can fuse that product into a sum.
#if defined(__GNUC__) && defined(__SSE2_MATH__)
#define SL_OPAQUE(variable) __asm__("" : "+x"(variable))
#elif defined(__GNUC__) && defined(__aarch64__)
#define SL_OPAQUE(variable) __asm__("" : "+w"(variable))
#elif defined(__GNUC__) && defined(__hexagon__)
#define SL_OPAQUE(variable) __asm__("" : "+r"(variable))
#else
#define SL_OPAQUE(variable) sl_touch((volatile char *)&(variable), sizeof(variable))
static inline void sl_touch(volatile char *memory, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) memory[i] = memory[i];
}
#endif
#endif

enum { SL_HOST = 1, SL_DEVICE = 2, SL_EITHER = 4 };
enum { SL_API_NONE, SL_API_CUDA, SL_API_OPENCL };

/// One end of a copy. `memory` may be a handle, so the offset is kept apart. All are in bytes.
typedef struct {
  int side;
  void *memory;
  size_t offset;
  size_t pitch;
} sl_rows;

typedef struct {
  sl_rows to;
  sl_rows from;
  size_t width;
  size_t rows;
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

static inline sl_status sl_context_status(const sl_context *ctx) {
  if (ctx == NULL) return SL_ERROR_ARGUMENT;
  return ctx->abi_version == SL_ABI_VERSION ? ctx->sticky_error : (sl_status)SL_ERROR_VERSION;
}

/// Every release starts its context with the version and the message.
static inline const char *sl_error(const sl_context *ctx) {
  if (ctx == NULL) return "the context is NULL";
  return ctx->abi_version == SL_ABI_VERSION ? ctx->message
                                            : "the context comes from another release of sluice.h";
}

// Memory.

static inline sl_status sl_sync(sl_context *ctx) {
  if (ctx == NULL || ctx->abi_version != SL_ABI_VERSION) return sl_context_status(ctx);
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

/// Frees the runtime's memory, or lets go of the caller's.
static inline void sl_drop(sl_context *ctx, sl_memory *memory, int side) {
  const sl_memory old = *memory;
  memory->data = memory->allocation = NULL;
  memory->capacity = 0;
  memory->home = NULL;
  sl_finish_uploads(ctx, &old);
  if (side == SL_DEVICE && old.home != NULL) sl_sync(ctx);
  if (old.allocation == NULL) return;
  if (side == SL_DEVICE) ctx->device_bytes -= (int64_t)old.capacity;
  if (side == SL_HOST) {
    sl_free(ctx, old.allocation);
  } else if (ctx->device_allocator.allocate == NULL) {
    ctx->device.release(ctx, old.allocation);
  } else {
    sl_sync(ctx);
    ctx->device_allocator.release(ctx->device_allocator.user, old.allocation);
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

// Halves.

typedef union {
  float value;
  uint32_t bits;
} sl_float_bits;

static inline uint32_t sl_bits_of(float value) {
  const sl_float_bits both = {value};
  return both.bits;
}

static inline float sl_float_of(uint32_t bits) {
  sl_float_bits both;
  both.bits = bits;
  return both.value;
}

// These choose among finished values, and so can be vectorised.

static inline float sl_f16_to_float(sl_f16 half) {
  const int32_t magnitude = half & 0x7FFF;
  const uint32_t subnormal = sl_bits_of((float)magnitude * (1.0f / 16777216));
  const uint32_t normal = (uint32_t)((magnitude << 13) + 0x38000000);
  const uint32_t large = normal | (magnitude >= 0x7C00 ? 0x7F800000u : 0);
  return sl_float_of((magnitude >= 0x400 ? large : subnormal) | (half & 0x8000u) << 16);
}

static inline sl_f16 sl_f16_from_float(float value) {
  const uint32_t bits = sl_bits_of(value);
  const int32_t magnitude = (int32_t)(bits & 0x7FFFFFFFu);
  // The last place of 0.5 is that of a subnormal half, so the addition rounds to it.
  const uint32_t subnormal = sl_bits_of(sl_float_of((uint32_t)magnitude) + 0.5f) - 0x3F000000u;
  const int32_t rounded = (magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  const uint32_t normal = (uint32_t)(rounded < 0x7C00 ? rounded : 0x7C00);
  const uint32_t large = normal | (magnitude > 0x7F800000 ? 0x200u : 0);
  return (sl_f16)((magnitude < 0x38800000 ? subnormal : large) | (bits >> 16 & 0x8000u));
}

static inline sl_f16 sl_f16_from_double(double value) {
  // Rounding to odd on the way through float keeps the second rounding right.
  const float nearest = (float)value;
  uint32_t bits = sl_bits_of(nearest);
  if ((double)nearest < value || (double)nearest > value)
    bits = (((double)nearest > value) == (value > 0) ? bits - 1 : bits) | 1;
  return sl_f16_from_float(sl_float_of(bits));
}

// At -O3, GCC would spend seconds on each file unrolling this bookkeeping.
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__clang__) && !defined(__CUDACC__)
#define SL_LIMITS_OPTIMIZATION
#pragma GCC push_options
#pragma GCC optimize("O1")
#endif

#include "sluice_buffers.h"
// Each of these builds on the last.
#include "sluice_access.h"
#include "sluice_calls.h"

#ifdef SL_LIMITS_OPTIMIZATION
#pragma GCC pop_options
#endif

#endif
