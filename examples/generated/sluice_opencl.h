// The `opencl` target: an OpenCL 1.2 queue that the context owns, and the kernels built for it.
#ifndef SLUICE_OPENCL_H
#define SLUICE_OPENCL_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "sluice.h"

#define SL_API_OPENCL 2

/// A kernel's argument.
typedef struct {
  size_t bytes;
  const void *address;
} sl_opencl_value;

#define SL_VALUE(variable) {sizeof(variable), &(variable)}

typedef struct sl_opencl_kernel {
  struct sl_opencl_kernel *next;
  const char *const *source;
  const char *name;
  cl_program program;
  cl_kernel kernel;
} sl_opencl_kernel;

typedef struct {
  cl_device_id device;
  cl_context context;
  cl_command_queue queue;
  sl_opencl_kernel *kernels;
} sl_opencl_state;

static inline sl_opencl_state *sl_opencl(const sl_context *ctx) {
  return (sl_opencl_state *)ctx->device.state;
}

static inline sl_status sl_opencl_report(sl_context *ctx, sl_status status, const char *action,
                                         cl_int error) {
  if (error == CL_SUCCESS) return SL_OK;
  char code[16];
  (void)snprintf(code, sizeof code, "%d", (int)error);
  return sl_refuse(ctx, status, "OpenCL", action, " failed with error ", code);
}

static inline sl_status sl_opencl_allocate(sl_context *ctx, size_t bytes, void **memory) {
  cl_int error;
  *memory = clCreateBuffer(sl_opencl(ctx)->context, CL_MEM_READ_WRITE, bytes, NULL, &error);
  return sl_opencl_report(ctx, SL_ERROR_MEMORY, "an allocation", error);
}

static inline void sl_opencl_release(sl_context *ctx, void *memory) {
  (void)ctx;
  clReleaseMemObject((cl_mem)memory);
}

static inline sl_status sl_opencl_copy(sl_context *ctx, const sl_copy *copy) {
  cl_command_queue queue = sl_opencl(ctx)->queue;
  cl_mem memory = (cl_mem)copy->device;
  const size_t device_origin[] = {0, copy->offset / copy->width, 0};
  const size_t host_origin[] = {0, 0, 0};
  const size_t region[] = {copy->width, copy->rows, 1};
  cl_int error;
  if (copy->rows == 1) {
    error = copy->to_device ? clEnqueueWriteBuffer(queue, memory, CL_FALSE, copy->offset,
                                                   copy->width, copy->host, 0, NULL, NULL)
                            : clEnqueueReadBuffer(queue, memory, CL_TRUE, copy->offset, copy->width,
                                                  copy->host, 0, NULL, NULL);
  } else if (copy->to_device) {
    error =
        clEnqueueWriteBufferRect(queue, memory, CL_FALSE, device_origin, host_origin, region,
                                 copy->width, 0, copy->host_pitch, 0, copy->host, 0, NULL, NULL);
  } else {
    error = clEnqueueReadBufferRect(queue, memory, CL_TRUE, device_origin, host_origin, region,
                                    copy->width, 0, copy->host_pitch, 0, copy->host, 0, NULL, NULL);
  }
  return sl_opencl_report(ctx, SL_ERROR_DEVICE, "a copy", error);
}

static inline sl_status sl_opencl_wait(sl_context *ctx) {
  return sl_opencl_report(ctx, SL_ERROR_DEVICE, "a kernel or a copy",
                          clFinish(sl_opencl(ctx)->queue));
}

static inline void sl_opencl_close(sl_context *ctx) {
  sl_opencl_state *state = sl_opencl(ctx);
  if (state->queue != NULL) clFinish(state->queue);
  while (state->kernels != NULL) {
    sl_opencl_kernel *entry = state->kernels;
    state->kernels = entry->next;
    if (entry->kernel != NULL) clReleaseKernel(entry->kernel);
    if (entry->program != NULL) clReleaseProgram(entry->program);
    free(entry);
  }
  if (state->queue != NULL) clReleaseCommandQueue(state->queue);
  if (state->context != NULL) clReleaseContext(state->context);
  free(state);
  ctx->device.state = NULL;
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

static inline sl_status sl_opencl_start(sl_context *ctx) {
  bool is_needed;
  SL_TRY(sl_needs_device(ctx, SL_API_OPENCL, &is_needed));
  if (!is_needed) return SL_OK;
  cl_device_id chosen = sl_opencl_choose_device();
  if (chosen == NULL) return sl_fail(ctx, SL_ERROR_NO_DEVICE, "OpenCL: there is no device");
  sl_opencl_state *state = (sl_opencl_state *)sl_allocate_zeroed(sizeof(sl_opencl_state));
  if (state == NULL) return sl_fail(ctx, SL_ERROR_MEMORY, "out of memory");
  const sl_device device = {SL_API_OPENCL,  state,          sl_opencl_allocate, sl_opencl_release,
                            sl_opencl_copy, sl_opencl_wait, sl_opencl_close};
  ctx->device = device;

  cl_int error;
  state->device = chosen;
  state->context = clCreateContext(NULL, 1, &chosen, NULL, NULL, &error);
  if (error == CL_SUCCESS) state->queue = clCreateCommandQueue(state->context, chosen, 0, &error);
  if (error != CL_SUCCESS) sl_opencl_close(ctx);
  return sl_opencl_report(ctx, SL_ERROR_NO_DEVICE, "opening a device", error);
}

static inline sl_status sl_opencl_build(sl_context *ctx, const char *const *source,
                                        cl_program *program) {
  const sl_opencl_state *state = sl_opencl(ctx);
  cl_uint lines = 0;
  while (source[lines] != NULL) lines++;
  cl_int error;
  *program = clCreateProgramWithSource(state->context, lines, (const char **)source, NULL, &error);
  if (error == CL_SUCCESS)
    error = clBuildProgram(*program, 1, &state->device, "-cl-std=CL1.2", NULL, NULL);
  const sl_status status = sl_opencl_report(ctx, SL_ERROR_DEVICE, "building the kernels", error);
  if (error != CL_BUILD_PROGRAM_FAILURE) return status;

  size_t bytes = 0;
  clGetProgramBuildInfo(*program, state->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
  char *log = (char *)sl_allocate_zeroed(bytes + 2);
  if (log == NULL) return status;
  log[0] = '\n';
  clGetProgramBuildInfo(*program, state->device, CL_PROGRAM_BUILD_LOG, bytes, log + 1, NULL);
  sl_append_error(ctx, log);
  free(log);
  return status;
}

/// Builds `source`, a list of lines that ends in NULL, the first time that it is needed.
static inline sl_status sl_opencl_find_kernel(sl_context *ctx, const char *const *source,
                                              const char *name, cl_kernel *kernel) {
  sl_opencl_state *state = sl_opencl(ctx);
  cl_program program = NULL;
  for (const sl_opencl_kernel *known = state->kernels; known != NULL; known = known->next) {
    if (known->source != source) continue;
    program = known->program;
    *kernel = known->kernel;
    if (strcmp(known->name, name) == 0) return SL_OK;
  }
  sl_opencl_kernel *entry = (sl_opencl_kernel *)malloc(sizeof(sl_opencl_kernel));
  if (entry == NULL) return sl_fail(ctx, SL_ERROR_DEVICE, "out of memory for a kernel");
  const sl_opencl_kernel fresh = {state->kernels, source, name, program, NULL};
  *entry = fresh;
  state->kernels = entry;
  if (program != NULL) {
    clRetainProgram(program);
  } else {
    SL_TRY(sl_opencl_build(ctx, source, &entry->program));
  }
  cl_int error;
  *kernel = entry->kernel = clCreateKernel(entry->program, name, &error);
  return sl_opencl_report(ctx, SL_ERROR_DEVICE, "finding a kernel", error);
}

static inline sl_status sl_opencl_launch(sl_context *ctx, const char *const *source,
                                         const char *name, int64_t groups, size_t group_size,
                                         const sl_opencl_value *values, cl_uint count) {
  if (groups == 0) return SL_OK;
  if (groups > INT32_MAX)
    return sl_fail(ctx, SL_ERROR_DEVICE,
                   "OpenCL: the output has more tiles than a launch can hold");
  cl_kernel kernel = NULL;
  SL_TRY(sl_opencl_find_kernel(ctx, source, name, &kernel));
  cl_int error = CL_SUCCESS;
  for (cl_uint i = 0; i < count && error == CL_SUCCESS; i++)
    error = clSetKernelArg(kernel, i, values[i].bytes, values[i].address);
  const size_t items = (size_t)groups * group_size;
  if (error == CL_SUCCESS)
    error = clEnqueueNDRangeKernel(sl_opencl(ctx)->queue, kernel, 1, NULL, &items, &group_size, 0,
                                   NULL, NULL);
  SL_TRY(sl_opencl_report(ctx, SL_ERROR_DEVICE, "a launch", error));
  sl_count_launch(ctx);
  return SL_OK;
}

#endif
