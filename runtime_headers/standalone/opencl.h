// Memory and kernels on `opencl`.
#ifndef SLUICE_STANDALONE_OPENCL_H
#define SLUICE_STANDALONE_OPENCL_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>

#include "basics.h"

typedef cl_int sl_status;

/// Where a sub-buffer may start.
#define SL_ALIGNMENT 4096

typedef struct {
  cl_mem data;
  cl_command_queue queue;
  /// A part of `data`, unless `bytes` is 0.
  size_t offset, bytes;
} sl_memory;

static inline sl_memory sl_region(sl_memory scratch, const size_t *offsets, int number) {
  scratch.offset = offsets[number];
  scratch.bytes = offsets[number + 1] - offsets[number];
  return scratch;
}

static inline bool sl_is_same(sl_memory a, sl_memory b) {
  return a.data == b.data && a.offset == b.offset;
}

/// With no source, it writes zeros.
static inline sl_status sl_copy_rows(sl_memory to, sl_rows to_rows, const sl_memory *from,
                                     sl_rows from_rows, size_t width, size_t height) {
  const size_t start = to.offset + to_rows.offset;
  if (from == NULL) {
    const cl_uchar zero = 0;
    cl_int error = CL_SUCCESS;
    for (size_t y = 0; y < height && error == CL_SUCCESS; y++)
      error = clEnqueueFillBuffer(to.queue, to.data, &zero, 1, start + y * to_rows.pitch, width, 0,
                                  NULL, NULL);
    return error;
  }
  const size_t source = from->offset + from_rows.offset;
  if (height == 1)
    return clEnqueueCopyBuffer(to.queue, from->data, to.data, source, start, width, 0, NULL, NULL);
  const size_t to_origin[] = {start % to_rows.pitch, start / to_rows.pitch, 0};
  const size_t from_origin[] = {source % from_rows.pitch, source / from_rows.pitch, 0};
  const size_t extents[] = {width, height, 1};
  return clEnqueueCopyBufferRect(to.queue, from->data, to.data, from_origin, to_origin, extents,
                                 from_rows.pitch, 0, to_rows.pitch, 0, 0, NULL, NULL);
}

static inline sl_status sl_read(void *to, sl_memory from, size_t offset, size_t bytes) {
  return clEnqueueReadBuffer(from.queue, from.data, CL_TRUE, from.offset + offset, bytes, to, 0,
                             NULL, NULL);
}

static inline sl_status sl_upload(sl_memory to, const void *table, size_t bytes) {
  return clEnqueueWriteBuffer(to.queue, to.data, CL_FALSE, to.offset, bytes, table, 0, NULL, NULL);
}

/// A kernel's argument. With no bytes, it is an sl_memory.
typedef struct {
  size_t bytes;
  const void *address;
} sl_opencl_value;

#define SL_VALUE(variable) {sizeof(variable), &(variable)}
#define SL_MEMORY(memory) {0, &(memory)}

/// `part` gets the sub-buffer that it makes, if any.
static inline cl_int sl_set_argument(cl_kernel kernel, cl_uint i, sl_opencl_value value,
                                     cl_mem *part) {
  if (value.bytes > 0) return clSetKernelArg(kernel, i, value.bytes, value.address);
  const sl_memory *memory = (const sl_memory *)value.address;
  if (memory->bytes == 0)
    return clSetKernelArg(kernel, i, sizeof(cl_mem), (const void *)&memory->data);
  const cl_buffer_region region = {memory->offset, memory->bytes};
  cl_int error;
  *part = clCreateSubBuffer(memory->data, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
  return error != CL_SUCCESS ? error : clSetKernelArg(kernel, i, sizeof(cl_mem), (void *)part);
}

static inline cl_int sl_launch(cl_program program, const char *name, int64_t groups,
                               cl_command_queue queue, const sl_opencl_value *values,
                               cl_uint count) {
  enum { most_arguments = 1024 };
  if (groups == 0) return CL_SUCCESS;
  if (groups > INT32_MAX) return CL_INVALID_GLOBAL_WORK_SIZE;
  cl_device_id device = NULL;
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&device, NULL);
  cl_int error;
  cl_kernel kernel = clCreateKernel(program, name, &error);
  if (error != CL_SUCCESS) return error;
  size_t threads[3] = {0};
  error = clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                   sizeof threads, threads, NULL);
  cl_mem parts[most_arguments] = {NULL};
  for (cl_uint i = 0; i < count && error == CL_SUCCESS; i++)
    error = sl_set_argument(kernel, i, values[i], &parts[i]);
  const size_t items = (size_t)groups * threads[0];
  if (error == CL_SUCCESS)
    error = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, threads, 0, NULL, NULL);
  for (cl_uint i = 0; i < count; i++) {
    if (parts[i] != NULL) clReleaseMemObject(parts[i]);
  }
  clReleaseKernel(kernel);
  return error;
}

/// A kernel's limit on its work-groups follows from its registers, and so is known only now.
static inline cl_int sl_check_kernel(cl_program program, cl_device_id device, const char *name) {
  enum { most_dimensions = 16 };
  size_t wanted[3] = {0};
  size_t along[most_dimensions] = {0};
  size_t limit = 0;
  cl_int error;
  cl_kernel kernel = clCreateKernel(program, name, &error);
  if (error != CL_SUCCESS) return error;
  clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof wanted, wanted,
                           NULL);
  clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, NULL);
  clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof along, along, NULL);
  clReleaseKernel(kernel);
  return wanted[0] <= limit && wanted[0] <= along[0] ? CL_SUCCESS : CL_INVALID_WORK_GROUP_SIZE;
}

/// Halves the work-groups until the device can run every kernel. Both lists end in NULL.
static inline cl_int sl_build(cl_command_queue queue, const char *const *source,
                              const char *const *names, cl_device_fp_config needs,
                              cl_program *program) {
  cl_context context = NULL;
  cl_device_id device = NULL;
  cl_device_fp_config floats = 0;
  *program = NULL;
  clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), (void *)&context, NULL);
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&device, NULL);
  clGetDeviceInfo(device, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);
  if ((needs & ~floats) != 0) return CL_INVALID_DEVICE;
  cl_uint lines = 0;
  while (source[lines] != NULL) lines++;
  cl_int error = CL_INVALID_WORK_GROUP_SIZE;
  for (int most = 256; most >= 32 && error == CL_INVALID_WORK_GROUP_SIZE; most /= 2) {
    char options[96];
    (void)snprintf(options, sizeof options, "-cl-std=CL1.2 -DSL_MOST_THREADS=%d%s", most,
                   (needs & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0
                       ? " -cl-fp32-correctly-rounded-divide-sqrt"
                       : "");
    if (*program != NULL) clReleaseProgram(*program);
    *program = clCreateProgramWithSource(context, lines, (const char **)source, NULL, &error);
    if (error == CL_SUCCESS) error = clBuildProgram(*program, 1, &device, options, NULL, NULL);
    for (const char *const *name = names; *name != NULL && error == CL_SUCCESS; name++)
      error = sl_check_kernel(*program, device, *name);
  }
  return error;
}

#endif
