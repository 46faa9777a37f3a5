// What the Python package calls in each library, besides the pipelines. The other end is
// python/sluice/_library.py. It comes with the compiler, so it may use all of the runtime.
#ifdef SL_PYTHON_CUDA
#include "sluice_cuda.h"
#else
#include "sluice.h"
#endif

#ifdef _OPENMP
#include <omp.h>
#endif

enum { most_spares = 16 };

/// Spares are buffers that were given back. Their device memory serves the next of the same size.
typedef struct {
  sl_context *ctx;
  int spare_count;
  sl_buffer *spares[most_spares];
} python_context;

enum { passed_value, passed_address, passed_buffer, passed_host_array, passed_cuda_array };

/// An array's extents follow it, and then its strides in bytes.
typedef struct {
  int64_t kind;
  int64_t type;
  int64_t rank;
  int64_t is_output;
  union {
    int64_t value;
    void *address;
  };
} python_argument;

python_context *sl_python_open(void) {
  python_context *context = calloc(1, sizeof *context);
  if (context != NULL) context->ctx = sl_context_create();
  if (context != NULL && context->ctx != NULL) return context;
  free(context);
  return NULL;
}

static void release_spares(python_context *context) {
  while (context->spare_count > 0) sl_release(context->spares[--context->spare_count]);
}

void sl_python_close(python_context *context) {
  release_spares(context);
  sl_context_destroy(context->ctx);
  free(context);
}

const char *sl_python_error(const python_context *context) { return sl_error(context->ctx); }

sl_status sl_python_wait(python_context *context) { return sl_sync(context->ctx); }

void sl_python_stats(const python_context *context, sl_stats *stats) {
  *stats = sl_context_stats(context->ctx);
}

/// A buffer of undefined contents, over none of the caller's memory.
static sl_status take(python_context *context, sl_type type, int rank, const int64_t *extents,
                      sl_buffer **buffer) {
  size_t bytes = sl_element_bytes(type);
  for (int axis = 0; axis < rank; axis++) bytes *= (size_t)extents[axis];
  int found = 0;
  while (found < context->spare_count && context->spares[found]->bytes != bytes) found++;
  if (found < context->spare_count) {
    *buffer = context->spares[found];
    context->spares[found] = context->spares[--context->spare_count];
  } else {
    release_spares(context);
    *buffer = sl_create(context->ctx, &context->ctx->wrapped);
  }
  if (*buffer == NULL) return sl_report(context->ctx, SL_ERROR_MEMORY, "out of memory");
  return sl_reshape(*buffer, type, rank, extents);
}

/// Returns once the device has done with the caller's memory.
void sl_python_give_back(python_context *context, sl_buffer *buffer) {
  if (buffer == NULL) return;
  // Only inputs share memory, so there is nothing to hand over.
  buffer->is_lost = buffer->may_share = false;
  sl_discard(buffer);
  if (buffer->device.allocation == NULL || context->spare_count == most_spares) {
    sl_release(buffer);
    return;
  }
  sl_drop(context->ctx, &buffer->host, SL_HOST);
  buffer->holder[SL_HOST - 1] = NULL;
  context->spares[context->spare_count++] = buffer;
}

/// A buffer that outlives calls. It starts as a copy of the dense `contents`, if that is given.
sl_status sl_python_new_buffer(python_context *context, sl_type type, int rank,
                               const int64_t *extents, const void *contents, sl_buffer **buffer) {
  SL_TRY(take(context, type, rank, extents, buffer));
  if (contents == NULL || (*buffer)->bytes == 0) return SL_OK;
  SL_TRY(sl_claim_for_host(*buffer));
  memcpy((*buffer)->host.data, contents, (*buffer)->bytes);
  return SL_OK;
}

/// The strides are in elements.
sl_status sl_python_read(sl_buffer *buffer, const void **data, int64_t *strides) {
  SL_TRY(sl_require_contents(buffer));
  SL_TRY(sl_update_host(buffer));
  *data = buffer->host.data;
  for (int axis = 0; axis < buffer->rank; axis++) strides[axis] = sl_stride(buffer, axis);
  return SL_OK;
}

static const int64_t *extents_of(const python_argument *argument) {
  return (const int64_t *)(argument + 1);
}

static const python_argument *after(const python_argument *argument) {
  return (const python_argument *)(extents_of(argument) + 2 * argument->rank);
}

static sl_status wrap(python_context *context, const python_argument *array, sl_buffer **buffer) {
  const int side = array->kind == passed_host_array ? SL_HOST : SL_DEVICE;
  const sl_type type = (sl_type)array->type;
  const int rank = (int)array->rank;
  int64_t strides[SL_MAX_RANK];
  for (int axis = 0; axis < rank; axis++)
    strides[axis] = extents_of(array)[rank + axis] / (int64_t)sl_element_bytes(type);
  SL_TRY(take(context, type, rank, extents_of(array), buffer));
  SL_TRY(sl_set_strides(*buffer, side, strides));
  return sl_bind(*buffer, side, array->address);
}

/// The results are in the caller's own arrays when it returns. Those in buffers stay where they
/// are.
sl_status sl_python_call(python_context *context, sl_status (*pipeline)(sl_context *, void **),
                         int count, const python_argument *arguments) {
  void *values[count + 1];
  sl_status status = SL_OK;
  int taken = 0;
  for (const python_argument *each = arguments; status == SL_OK && taken < count;
       each = after(each)) {
    sl_buffer *buffer = NULL;
    if (each->kind >= passed_host_array) status = wrap(context, each, &buffer);
    values[taken++] = each->kind >= passed_host_array ? buffer
                      : each->kind == passed_value    ? (void *)&each->value
                                                      : each->address;
  }
  if (status == SL_OK) status = pipeline(context->ctx, values);

  const python_argument *each = arguments;
  for (int i = 0; i < taken; i++, each = after(each)) {
    if (each->kind < passed_host_array) continue;
    if (status == SL_OK && each->is_output)
      status = sl_need(sl_whole(values[i]), each->kind == passed_host_array ? SL_HOST : SL_DEVICE);
    sl_python_give_back(context, values[i]);
  }
  return status == SL_OK ? context->ctx->sticky_error : status;
}

#ifdef SL_PYTHON_CUDA
sl_status sl_python_cuda_stream(python_context *context, void **stream, int *device) {
  SL_TRY(sl_cuda_start(context->ctx));
  *stream = sl_cuda_stream(context->ctx);
  *device = context->ctx->device.id;
  return SL_OK;
}
#endif

/// The child of a fork would wait for ever for the threads that GCC's OpenMP keeps.
void sl_python_before_fork(void) {
#ifdef _OPENMP
  (void)omp_pause_resource_all(omp_pause_soft);
#endif
}
