// The Sluice runtime: contexts, and buffers that know where their data is current.
// C11 that is also C++. It has no global state, and never prints, aborts or exits.
#ifndef SLUICE_H
#define SLUICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/// Changes with the runtime. Generated files need the one that they were written for, and objects
/// that were built with different ones refuse each other's handles.
#define SL_ABI_VERSION 6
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

// A context and its buffers belong to one thread at a time.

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

#include "sluice_internal/runtime.h"

#endif
