// Preloaded into a program, this counts its calls of OpenCL, and prints the totals at exit.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>

static size_t launches, bytes_up, bytes_down;

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))
#define EVENTS cl_uint count, const cl_event *waits, cl_event *event

__attribute__((destructor)) static void print_totals(void) {
  if (launches > 0) (void)fprintf(stderr, "%zu %zu %zu\n", launches, bytes_up, bytes_down);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *offset, const size_t *items, const size_t *group,
                              EVENTS) {
  launches++;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, count, waits,
                                      event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                            size_t bytes, const void *host, EVENTS) {
  bytes_up += bytes;
  return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, bytes, host, count, waits,
                                    event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t bytes, void *host, EVENTS) {
  bytes_down += bytes;
  return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, bytes, host, count, waits, event);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                const size_t *origin, const size_t *host_origin,
                                const size_t *region, size_t row, size_t slice, size_t host_row,
                                size_t host_slice, const void *host, EVENTS) {
  bytes_up += region[0] * region[1] * region[2];
  return REAL(clEnqueueWriteBufferRect)(queue, buffer, blocks, origin, host_origin, region, row,
                                        slice, host_row, host_slice, host, count, waits, event);
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                               const size_t *origin, const size_t *host_origin,
                               const size_t *region, size_t row, size_t slice, size_t host_row,
                               size_t host_slice, void *host, EVENTS) {
  bytes_down += region[0] * region[1] * region[2];
  return REAL(clEnqueueReadBufferRect)(queue, buffer, blocks, origin, host_origin, region, row,
                                       slice, host_row, host_slice, host, count, waits, event);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
