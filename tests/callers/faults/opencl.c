// The linker's --wrap puts these between the runtime and OpenCL.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "faults.h"

#define WRAP(result, function, ...)       \
  __typeof__(function) __real_##function; \
  result __wrap_##function(__VA_ARGS__)
#define EVENTS cl_uint count, const cl_event *waits, cl_event *event

static bool should_refuse(const char *cause, cl_int *error) {
  if (should_fail(cause)) {
    *error = CL_OUT_OF_HOST_MEMORY;
    return true;
  }
  live_resources++;
  return false;
}

WRAP(cl_mem, clCreateBuffer, cl_context context, cl_mem_flags flags, size_t bytes, void *host,
     cl_int *error) {
  if (should_refuse("an allocation failed with error -6 (out of host memory)", error)) return NULL;
  return __real_clCreateBuffer(context, flags, bytes, host, error);
}

WRAP(cl_int, clReleaseMemObject, cl_mem memory) {
  live_resources--;
  return __real_clReleaseMemObject(memory);
}

WRAP(cl_kernel, clCreateKernel, cl_program program, const char *name, cl_int *error) {
  if (should_refuse("finding a kernel failed", error)) return NULL;
  return __real_clCreateKernel(program, name, error);
}

WRAP(cl_int, clReleaseKernel, cl_kernel kernel) {
  live_resources--;
  return __real_clReleaseKernel(kernel);
}

WRAP(cl_command_queue, clCreateCommandQueue, cl_context context, cl_device_id device,
     cl_command_queue_properties properties, cl_int *error) {
  if (!should_fail("opening a device failed"))
    return __real_clCreateCommandQueue(context, device, properties, error);
  *error = CL_OUT_OF_HOST_MEMORY;
  return NULL;
}

WRAP(cl_int, clBuildProgram, cl_program program, cl_uint count, const cl_device_id *devices,
     const char *options, void (*notify)(cl_program, void *), void *user) {
  if (should_fail("building the kernels failed")) return CL_BUILD_PROGRAM_FAILURE;
  return __real_clBuildProgram(program, count, devices, options, notify, user);
}

WRAP(cl_int, clEnqueueNDRangeKernel, cl_command_queue queue, cl_kernel kernel, cl_uint rank,
     const size_t *offset, const size_t *items, const size_t *group, EVENTS) {
  if (should_fail("a launch failed")) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  if (should_fail("a launch failed")) return CL_OUT_OF_RESOURCES;
  return __real_clEnqueueNDRangeKernel(queue, kernel, rank, offset, items, group, count, waits,
                                       event);
}

WRAP(cl_int, clEnqueueWriteBuffer, cl_command_queue queue, cl_mem buffer, cl_bool blocks,
     size_t offset, size_t bytes, const void *host, EVENTS) {
  if (should_fail("a copy failed")) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  if (should_fail("a copy failed")) return CL_OUT_OF_RESOURCES;
  return __real_clEnqueueWriteBuffer(queue, buffer, blocks, offset, bytes, host, count, waits,
                                     event);
}

WRAP(cl_int, clEnqueueReadBuffer, cl_command_queue queue, cl_mem buffer, cl_bool blocks,
     size_t offset, size_t bytes, void *host, EVENTS) {
  if (should_fail("a copy failed")) return CL_OUT_OF_RESOURCES;
  return __real_clEnqueueReadBuffer(queue, buffer, blocks, offset, bytes, host, count, waits,
                                    event);
}

WRAP(cl_int, clEnqueueFillBuffer, cl_command_queue queue, cl_mem buffer, const void *pattern,
     size_t pattern_bytes, size_t offset, size_t bytes, EVENTS) {
  if (should_fail("a fill failed")) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  if (should_fail("a fill failed")) return CL_OUT_OF_RESOURCES;
  return __real_clEnqueueFillBuffer(queue, buffer, pattern, pattern_bytes, offset, bytes, count,
                                    waits, event);
}

WRAP(cl_int, clFlush, cl_command_queue queue) {
  return should_fail("a flush failed") ? CL_OUT_OF_RESOURCES : __real_clFlush(queue);
}

/// Any command may end in failure, which only its event tells.
WRAP(cl_int, clGetEventInfo, cl_event event, cl_event_info name, size_t bytes, void *value,
     size_t *written) {
  const cl_int error = __real_clGetEventInfo(event, name, bytes, value, written);
  if (should_fail("a kernel or a copy failed")) *(cl_int *)value = CL_OUT_OF_RESOURCES;
  return error;
}

WRAP(cl_int, clFinish, cl_command_queue queue) {
  const cl_int error = __real_clFinish(queue);
  return should_fail("a kernel or a copy failed") ? CL_OUT_OF_RESOURCES : error;
}
