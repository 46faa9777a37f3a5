// The `opencl` target: an OpenCL 1.2 queue, and the kernels built for it.
#ifndef SLUICE_OPENCL_H
#define SLUICE_OPENCL_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>

#include "sluice_internal/gpu.h"

#ifdef SL_STRICT_FP
#define SL_OPENCL_FLOAT_NEEDS (CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT | CL_FP_DENORM)
#else
#define SL_OPENCL_FLOAT_NEEDS 0
#endif

/// Kernels are built for work-groups of at most some power of two in this range.
enum { SL_OPENCL_LEAST_THREADS = 32, SL_OPENCL_MOST_THREADS = 256 };
/// With this many commands unchecked, the next waits for the oldest.
enum { SL_OPENCL_MOST_EVENTS = 1024 };

/// A kernel's argument.
typedef struct {
  size_t bytes;
  const void *address;
} sl_opencl_value;

#define SL_VALUE(variable) {sizeof(variable), &(variable)}
// An array of that rank, from the device's side of its buffer.
#define SL_VALUES2(memory) SL_VALUE((memory).data), SL_VALUE((memory).stride[0])
#define SL_VALUES3(memory) SL_VALUES2(memory), SL_VALUE((memory).stride[1])
#define SL_VALUES4(memory) SL_VALUES3(memory), SL_VALUE((memory).stride[2])
#define SL_VALUES5(memory) SL_VALUES4(memory), SL_VALUE((memory).stride[3])
#define SL_VALUES6(memory) SL_VALUES5(memory), SL_VALUE((memory).stride[4])

typedef struct sl_opencl_program {
  struct sl_opencl_program *next;
  const char *const *source;
  size_t most_threads;
  cl_program program;
} sl_opencl_program;

typedef struct sl_opencl_kernel {
  struct sl_opencl_kernel *next;
  const char *const *source;
  const char *name;
  /// NULL until it has been built for work-groups that it can run in.
  cl_kernel kernel;
  size_t threads;
} sl_opencl_kernel;

typedef struct {
  cl_device_id device;
  cl_device_fp_config floats;
  size_t most_threads;
  cl_context context;
  cl_command_queue queue;
  sl_opencl_program *programs;
  sl_opencl_kernel *kernels;
  /// Only its event tells that a command has failed. This is a ring of those not yet checked.
  cl_event events[SL_OPENCL_MOST_EVENTS];
  size_t oldest_event;
  size_t event_count;
} sl_opencl_state;

static inline sl_opencl_state *sl_opencl(const sl_context *ctx) {
  return (sl_opencl_state *)ctx->device.state;
}

/// Where the context enqueues its work, once its device is open.
static inline cl_command_queue sl_opencl_queue(const sl_context *ctx) {
  return sl_opencl(ctx)->queue;
}

/// Those that are no fault of the generated code. OpenCL has no function for this.
static inline const char *sl_opencl_meaning(cl_int error) {
  switch (error) {
    case CL_DEVICE_NOT_AVAILABLE: return " (the device is not available)";
    case CL_COMPILER_NOT_AVAILABLE: return " (the device has no compiler)";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return " (out of device memory)";
    case CL_OUT_OF_RESOURCES: return " (out of device resources)";
    case CL_OUT_OF_HOST_MEMORY: return " (out of host memory)";
    case CL_BUILD_PROGRAM_FAILURE: return " (the device's compiler refused them)";
    case CL_INVALID_WORK_GROUP_SIZE: return " (the device runs only smaller work-groups)";
    case CL_INVALID_BUFFER_SIZE: return " (larger than the device allows one array to be)";
    default: return "";
  }
}

static inline sl_status sl_opencl_report(sl_context *ctx, sl_status status, const char *action,
                                         cl_int error) {
  if (error == CL_SUCCESS) return SL_OK;
  char code[80];
  (void)snprintf(code, sizeof code, "%d%s", (int)error, sl_opencl_meaning(error));
  return sl_refuse(ctx, status, "OpenCL", action, " failed with error ", code);
}

// Commands.

/// Waits until only the newest `kept` commands are unchecked. Gives the first error of the others.
static inline cl_int sl_opencl_check_events(sl_opencl_state *state, size_t kept) {
  cl_int first_error = CL_SUCCESS;
  for (; state->event_count > kept; state->event_count--) {
    cl_event event = state->events[state->oldest_event];
    state->oldest_event = (state->oldest_event + 1) % SL_OPENCL_MOST_EVENTS;
    cl_int status = CL_COMPLETE;
    const cl_int error = clWaitForEvents(1, &event);
    clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    clReleaseEvent(event);
    if (first_error == CL_SUCCESS) first_error = status < 0 ? status : error;
  }
  return first_error;
}

static inline sl_status sl_opencl_check(sl_context *ctx, size_t kept) {
  return sl_opencl_report(ctx, SL_ERROR_DEVICE, "a kernel or a copy",
                          sl_opencl_check_events(sl_opencl(ctx), kept));
}

/// Follows each enqueue. One that is refused for want of memory has changed nothing on the device.
static inline sl_status sl_opencl_enqueued(sl_context *ctx, const char *action, cl_int error,
                                           cl_event event) {
  sl_opencl_state *state = sl_opencl(ctx);
  SL_TRY(sl_opencl_report(
      ctx, error == CL_MEM_OBJECT_ALLOCATION_FAILURE ? SL_ERROR_MEMORY : SL_ERROR_DEVICE, action,
      error));
  state->events[(state->oldest_event + state->event_count++) % SL_OPENCL_MOST_EVENTS] = event;
  return sl_opencl_check(ctx, SL_OPENCL_MOST_EVENTS - 1);
}

static inline sl_status sl_opencl_submit(sl_context *ctx) {
  return sl_opencl_report(ctx, SL_ERROR_DEVICE, "a flush", clFlush(sl_opencl_queue(ctx)));
}

static inline sl_status sl_opencl_wait(sl_context *ctx) {
  const cl_int error = clFinish(sl_opencl_queue(ctx));
  SL_TRY(sl_opencl_check(ctx, 0));
  return sl_opencl_report(ctx, SL_ERROR_DEVICE, "a kernel or a copy", error);
}

// Memory.

static inline sl_status sl_opencl_allocate(sl_context *ctx, size_t bytes, void **memory) {
  cl_int error;
  cl_mem fresh = clCreateBuffer(sl_opencl(ctx)->context, CL_MEM_READ_WRITE, bytes, NULL, &error);
  SL_TRY(sl_opencl_report(ctx, SL_ERROR_MEMORY, "an allocation", error));
  // A driver may allocate only at the first use. A block that it has no room for must not be kept.
  error = clEnqueueMigrateMemObjects(sl_opencl_queue(ctx), 1, &fresh,
                                     CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
  if (error == CL_SUCCESS) *memory = fresh;
  if (error != CL_SUCCESS) clReleaseMemObject(fresh);
  return sl_opencl_report(ctx, SL_ERROR_MEMORY, "an allocation", error);
}

static inline void sl_opencl_release(sl_context *ctx, void *memory) {
  (void)ctx;
  clReleaseMemObject((cl_mem)memory);
}

static inline bool sl_opencl_can_adopt(sl_context *ctx, void *memory, size_t bytes,
                                       size_t element_bytes) {
  (void)element_bytes;
  size_t size = 0;
  cl_context context = NULL;
  clGetMemObjectInfo((cl_mem)memory, CL_MEM_SIZE, sizeof size, &size, NULL);
  clGetMemObjectInfo((cl_mem)memory, CL_MEM_CONTEXT, sizeof(cl_context), (void *)&context, NULL);
  return size >= bytes && context == sl_opencl(ctx)->context;
}

static inline cl_int sl_opencl_copy_row(cl_command_queue queue, const sl_copy *copy,
                                        cl_event *event) {
  const sl_rows to = copy->to;
  const sl_rows from = copy->from;
  if (to.side == SL_HOST)
    return clEnqueueReadBuffer(queue, (cl_mem)from.memory, CL_TRUE, from.offset, copy->width,
                               (char *)to.memory + to.offset, 0, NULL, event);
  if (from.side == SL_HOST)
    return clEnqueueWriteBuffer(queue, (cl_mem)to.memory, CL_FALSE, to.offset, copy->width,
                                (char *)from.memory + from.offset, 0, NULL, event);
  return clEnqueueCopyBuffer(queue, (cl_mem)from.memory, (cl_mem)to.memory, from.offset, to.offset,
                             copy->width, 0, NULL, event);
}

static inline cl_int sl_opencl_copy_rectangle(cl_command_queue queue, const sl_copy *copy,
                                              cl_event *event) {
  const sl_rows to = copy->to;
  const sl_rows from = copy->from;
  const size_t to_plane = copy->planes > 1 ? to.plane_pitch : 0;
  const size_t from_plane = copy->planes > 1 ? from.plane_pitch : 0;
  const size_t to_origin[] = {to.offset % to.pitch, to.offset / to.pitch, 0};
  const size_t from_origin[] = {from.offset % from.pitch, from.offset / from.pitch, 0};
  const size_t region[] = {copy->width, copy->rows, copy->planes};
  if (to.side == SL_HOST)
    return clEnqueueReadBufferRect(queue, (cl_mem)from.memory, CL_TRUE, from_origin, to_origin,
                                   region, from.pitch, from_plane, to.pitch, to_plane, to.memory, 0,
                                   NULL, event);
  if (from.side == SL_HOST)
    return clEnqueueWriteBufferRect(queue, (cl_mem)to.memory, CL_FALSE, to_origin, from_origin,
                                    region, to.pitch, to_plane, from.pitch, from_plane, from.memory,
                                    0, NULL, event);
  return clEnqueueCopyBufferRect(queue, (cl_mem)from.memory, (cl_mem)to.memory, from_origin,
                                 to_origin, region, from.pitch, 0, to.pitch, 0, 0, NULL, event);
}

static inline sl_status sl_opencl_copy(sl_context *ctx, const sl_copy *copy) {
  cl_event event = NULL;
  const cl_int error = copy->rows == 1
                           ? sl_opencl_copy_row(sl_opencl_queue(ctx), copy, &event)
                           : sl_opencl_copy_rectangle(sl_opencl_queue(ctx), copy, &event);
  SL_TRY(sl_opencl_enqueued(ctx, "a copy", error, event));
  return copy->to.side == SL_HOST ? sl_opencl_check(ctx, 0) : (sl_status)SL_OK;
}

/// OpenCL cannot fill a rectangle at once.
static inline sl_status sl_opencl_fill(sl_context *ctx, const sl_copy *copy) {
  const cl_uint zero = 0;
  for (size_t row = 0; row < copy->rows; row++) {
    const size_t offset = copy->to.offset + row * copy->to.pitch;
    const size_t pattern_bytes = (offset | copy->width) % sizeof zero == 0 ? sizeof zero : 1;
    cl_event event = NULL;
    const cl_int error = clEnqueueFillBuffer(sl_opencl_queue(ctx), (cl_mem)copy->to.memory, &zero,
                                             pattern_bytes, offset, copy->width, 0, NULL, &event);
    SL_TRY(sl_opencl_enqueued(ctx, "a fill", error, event));
    ctx->stats.fills++;
  }
  return SL_OK;
}

// The device.

static inline void sl_opencl_close(sl_context *ctx) {
  sl_opencl_state *state = sl_opencl(ctx);
  clFinish(state->queue);
  sl_opencl_check_events(state, 0);
  while (state->kernels != NULL) {
    sl_opencl_kernel *entry = state->kernels;
    state->kernels = entry->next;
    if (entry->kernel != NULL) clReleaseKernel(entry->kernel);
    sl_free(ctx, entry);
  }
  while (state->programs != NULL) {
    sl_opencl_program *entry = state->programs;
    state->programs = entry->next;
    if (entry->program != NULL) clReleaseProgram(entry->program);
    sl_free(ctx, entry);
  }
  clReleaseCommandQueue(state->queue);
  clReleaseContext(state->context);
  sl_free(ctx, state);
}

/// The most work-items that the device takes in a group of one dimension.
static inline size_t sl_opencl_device_threads(cl_device_id device) {
  enum { most_dimensions = 16 };
  size_t in_all = 0;
  size_t along[most_dimensions] = {0};
  clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof in_all, &in_all, NULL);
  clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof along, along, NULL);
  return along[0] < in_all ? along[0] : in_all;
}

/// Makes a new context work on the caller's queue, which it retains.
static inline sl_status sl_opencl_adopt_queue(sl_context *ctx, cl_command_queue queue) {
  SL_TRY(sl_require_no_device(ctx));
  cl_command_queue_properties properties = 0;
  if (clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL) !=
          CL_SUCCESS ||
      (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
    return sl_fail(ctx, SL_ERROR_ARGUMENT, "OpenCL: the queue must be valid, and run in order");
  sl_opencl_state *state =
      (sl_opencl_state *)sl_allocate_zeroed(&ctx->host_allocator, sizeof(sl_opencl_state));
  if (state == NULL) return sl_fail(ctx, SL_ERROR_MEMORY, "out of memory");
  state->queue = queue;
  clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), (void *)&state->context, NULL);
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&state->device, NULL);
  clGetDeviceInfo(state->device, CL_DEVICE_SINGLE_FP_CONFIG, sizeof state->floats, &state->floats,
                  NULL);
  state->most_threads = sl_opencl_device_threads(state->device);
  clRetainContext(state->context);
  clRetainCommandQueue(queue);
  const sl_device device = {SL_API_OPENCL,
                            0,
                            state,
                            sl_opencl_allocate,
                            sl_opencl_release,
                            sl_opencl_can_adopt,
                            sl_opencl_copy,
                            sl_opencl_fill,
                            sl_opencl_submit,
                            sl_opencl_wait,
                            sl_opencl_close,
                            NULL};
  ctx->device = device;
  return SL_OK;
}

/// The first GPU or, with none, the first device of any kind.
static inline cl_device_id sl_opencl_choose_device(void) {
  enum { most_platforms = 16 };
  const cl_device_type kinds[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
  cl_platform_id platforms[most_platforms];
  cl_uint count = 0;
  if (clGetPlatformIDs(most_platforms, platforms, &count) != CL_SUCCESS) return NULL;
  for (int kind = 0; kind < 2; kind++) {
    for (cl_uint i = 0; i < count && i < most_platforms; i++) {
      cl_device_id device;
      if (clGetDeviceIDs(platforms[i], kinds[kind], 1, &device, NULL) == CL_SUCCESS) return device;
    }
  }
  return NULL;
}

static inline sl_status sl_opencl_open(sl_context *ctx) {
  SL_TRY(sl_require_no_device(ctx));
  cl_device_id chosen = sl_opencl_choose_device();
  if (chosen == NULL) return sl_fail(ctx, SL_ERROR_NO_DEVICE, "OpenCL: there is no device");
  cl_platform_id platform = NULL;
  clGetDeviceInfo(chosen, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), (void *)&platform, NULL);
  const cl_context_properties where[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
  cl_int error;
  cl_context context = clCreateContext(where, 1, &chosen, NULL, NULL, &error);
  SL_TRY(sl_opencl_report(ctx, SL_ERROR_NO_DEVICE, "opening a device", error));
  cl_command_queue queue = clCreateCommandQueue(context, chosen, 0, &error);
  sl_status status = sl_opencl_report(ctx, SL_ERROR_NO_DEVICE, "opening a device", error);
  if (status == SL_OK) {
    status = sl_opencl_adopt_queue(ctx, queue);
    clReleaseCommandQueue(queue);
  }
  clReleaseContext(context);
  return status;
}

/// Unless the context has a queue, makes one. Then checks that the device's floats have `needs`.
static inline sl_status sl_opencl_start_needing(sl_context *ctx, cl_device_fp_config needs) {
  SL_TRY(sl_context_status(ctx));
  if (ctx->device.api != SL_API_OPENCL) SL_TRY(sl_opencl_open(ctx));
  const cl_device_fp_config missing = needs & ~sl_opencl(ctx)->floats;
  if (missing == 0) return SL_OK;
  return sl_refuse(
      ctx, SL_ERROR_NO_DEVICE, "OpenCL", "--strict-fp", " needs a device with ",
      (missing & CL_FP_DENORM) != 0 ? "denormals" : "correctly rounded divide and sqrt");
}

static inline sl_status sl_opencl_start(sl_context *ctx) {
  return sl_opencl_start_needing(ctx, SL_OPENCL_FLOAT_NEEDS);
}

// Kernels.

static inline sl_status sl_opencl_build(sl_context *ctx, const char *const *source,
                                        size_t most_threads, cl_program *program) {
  const sl_opencl_state *state = sl_opencl(ctx);
  const bool rounds_exactly =
      (state->floats & SL_OPENCL_FLOAT_NEEDS & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  char options[96];
  (void)snprintf(options, sizeof options, "-cl-std=CL1.2 -DSL_MOST_THREADS=%d%s", (int)most_threads,
                 rounds_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  cl_uint lines = 0;
  while (source[lines] != NULL) lines++;
  cl_int error;
  *program = clCreateProgramWithSource(state->context, lines, (const char **)source, NULL, &error);
  if (error == CL_SUCCESS) error = clBuildProgram(*program, 1, &state->device, options, NULL, NULL);
  const sl_status status = sl_opencl_report(ctx, SL_ERROR_DEVICE, "building the kernels", error);
  if (error != CL_BUILD_PROGRAM_FAILURE) return status;

  size_t bytes = 0;
  clGetProgramBuildInfo(*program, state->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
  char *log = (char *)sl_allocate_zeroed(&ctx->host_allocator, bytes + 2);
  if (log == NULL) return status;
  log[0] = '\n';
  clGetProgramBuildInfo(*program, state->device, CL_PROGRAM_BUILD_LOG, bytes, log + 1, NULL);
  sl_append_error(ctx, log);
  sl_free(ctx, log);
  return status;
}

/// Builds `source`, a list of lines that ends in NULL, once for each limit on its work-groups.
static inline sl_status sl_opencl_find_program(sl_context *ctx, const char *const *source,
                                               size_t most_threads, cl_program *program) {
  sl_opencl_state *state = sl_opencl(ctx);
  sl_opencl_program *entry = state->programs;
  while (entry != NULL && (entry->source != source || entry->most_threads != most_threads))
    entry = entry->next;
  if (entry == NULL) {
    entry = (sl_opencl_program *)sl_allocate_zeroed(&ctx->host_allocator, sizeof *entry);
    if (entry == NULL) return sl_fail(ctx, SL_ERROR_MEMORY, "out of memory for a kernel");
    const sl_opencl_program fresh = {state->programs, source, most_threads, NULL};
    *entry = fresh;
    state->programs = entry;
    SL_TRY(sl_opencl_build(ctx, source, most_threads, &entry->program));
  }
  *program = entry->program;
  return SL_OK;
}

/// Gives the kernel as many of its `wanted` work-items as it can have. Its own limit follows from
/// its registers, and so is known only once it is built.
static inline sl_status sl_opencl_fit_kernel(sl_context *ctx, sl_opencl_kernel *entry,
                                             size_t wanted) {
  const sl_opencl_state *state = sl_opencl(ctx);
  size_t limit = state->most_threads;
  for (size_t most = SL_OPENCL_MOST_THREADS; most >= SL_OPENCL_LEAST_THREADS; most /= 2) {
    if (most > limit && most > SL_OPENCL_LEAST_THREADS) continue;
    cl_program program = NULL;
    SL_TRY(sl_opencl_find_program(ctx, entry->source, most, &program));
    cl_int error;
    cl_kernel kernel = clCreateKernel(program, entry->name, &error);
    SL_TRY(sl_opencl_report(ctx, SL_ERROR_DEVICE, "finding a kernel", error));
    error = clGetKernelWorkGroupInfo(kernel, state->device, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit,
                                     &limit, NULL);
    entry->threads = wanted < most ? wanted : most;
    if (error == CL_SUCCESS && entry->threads <= limit) {
      entry->kernel = kernel;
      return SL_OK;
    }
    clReleaseKernel(kernel);
    SL_TRY(sl_opencl_report(ctx, SL_ERROR_DEVICE, "finding a kernel", error));
  }
  return sl_refuse(ctx, SL_ERROR_NO_DEVICE, "OpenCL", entry->name,
                   " needs work-groups of 32, and the device runs it only in smaller ones", "");
}

/// NULL if there is no memory for a new one.
static inline sl_opencl_kernel *sl_opencl_find_kernel(sl_context *ctx, const char *const *source,
                                                      const char *name) {
  sl_opencl_state *state = sl_opencl(ctx);
  for (sl_opencl_kernel *known = state->kernels; known != NULL; known = known->next) {
    if (known->source == source && strcmp(known->name, name) == 0) return known;
  }
  sl_opencl_kernel *entry =
      (sl_opencl_kernel *)sl_allocate_zeroed(&ctx->host_allocator, sizeof *entry);
  if (entry == NULL) return NULL;
  const sl_opencl_kernel fresh = {state->kernels, source, name, NULL, 0};
  *entry = fresh;
  return state->kernels = entry;
}

/// Each of the `groups` gets `group_size` work-items, or as many as the device allows this kernel.
static inline sl_status sl_opencl_launch(sl_context *ctx, const char *const *source,
                                         const char *name, int64_t groups, size_t group_size,
                                         const sl_opencl_value *values, cl_uint count) {
  SL_TRY(ctx->sticky_error);
  if (groups == 0) return SL_OK;
  if (groups > INT32_MAX || (size_t)groups > SIZE_MAX / group_size)
    return sl_fail(ctx, SL_ERROR_DEVICE,
                   "OpenCL: the output has more tiles than a launch can hold");
  sl_opencl_kernel *entry = sl_opencl_find_kernel(ctx, source, name);
  if (entry == NULL) return sl_fail(ctx, SL_ERROR_MEMORY, "out of memory for a kernel");
  if (entry->kernel == NULL) SL_TRY(sl_opencl_fit_kernel(ctx, entry, group_size));
  cl_int error = CL_SUCCESS;
  for (cl_uint i = 0; i < count && error == CL_SUCCESS; i++)
    error = clSetKernelArg(entry->kernel, i, values[i].bytes, values[i].address);
  const size_t items = (size_t)groups * entry->threads;
  cl_event event = NULL;
  if (error == CL_SUCCESS)
    error = clEnqueueNDRangeKernel(sl_opencl_queue(ctx), entry->kernel, 1, NULL, &items,
                                   &entry->threads, 0, NULL, &event);
  SL_TRY(sl_opencl_enqueued(ctx, "a launch", error, event));
  sl_count_launch(ctx);
  return SL_OK;
}

#endif
