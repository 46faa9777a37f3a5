// bundle_timer.h for OpenCL. A kernel is timed by its event, and a whole call by the host's clock.
#include <time.h>

#include "bundle_timer.h"
#include "sluice_opencl.h"

static cl_command_queue queue;
static cl_kernel read_ballast;
static size_t ballast_items;
/// Set while launches are being timed.
static void (*report_launch)(const char *kernel, double ms);

static const char *ballast_source =
    "__kernel void read_ballast(__global uint4 *words) {\n"
    "  const uint4 seen = words[get_global_id(0)];\n"
    "  if ((seen.x | seen.y | seen.z | seen.w) != 0) words[0] = seen;\n"
    "}\n";

#define TRY(call)                            \
  do {                                       \
    const cl_int failed = (call);            \
    if (failed != CL_SUCCESS) return failed; \
  } while (0)

static cl_int flush_cache(void) {
  return clEnqueueNDRangeKernel(queue, read_ballast, 1, NULL, &ballast_items, NULL, 0, NULL, NULL);
}

static cl_int open_queue(cl_device_id device, size_t flush_bytes) {
  cl_platform_id platform = NULL;
  TRY(clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), (void *)&platform, NULL));
  const cl_context_properties where[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
  cl_int error;
  cl_context context = clCreateContext(where, 1, &device, NULL, NULL, &error);
  TRY(error);
  queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &error);
  TRY(error);
  cl_program program = clCreateProgramWithSource(context, 1, &ballast_source, NULL, &error);
  TRY(error);
  TRY(clBuildProgram(program, 1, &device, "", NULL, NULL));
  read_ballast = clCreateKernel(program, "read_ballast", &error);
  TRY(error);
  cl_mem ballast = clCreateBuffer(context, CL_MEM_READ_WRITE, flush_bytes, NULL, &error);
  TRY(error);
  const cl_uint zero = 0;
  TRY(clEnqueueFillBuffer(queue, ballast, &zero, sizeof zero, 0, flush_bytes, 0, NULL, NULL));
  ballast_items = flush_bytes / 16;
  return clSetKernelArg(read_ballast, 0, sizeof(cl_mem), (const void *)&ballast);
}

/// The device that generated code would choose, or NULL.
const char *sl_timer_device(bool must_be_gpu) {
  static char name[256];
  cl_device_id device = sl_opencl_choose_device();
  cl_device_type type = 0;
  if (device == NULL) return NULL;
  clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
  clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
  return must_be_gpu && (type & CL_DEVICE_TYPE_GPU) == 0 ? NULL : name;
}

sl_status sl_timer_open(sl_context *ctx, int64_t flush_bytes) {
  SL_TRY(sl_opencl_report(ctx, SL_ERROR_DEVICE, "opening a device",
                          open_queue(sl_opencl_choose_device(), (size_t)flush_bytes)));
  return sl_opencl_adopt_queue(ctx, queue);
}

/// The generated code is built with this name for clEnqueueNDRangeKernel.
cl_int sl_timed_enqueue(cl_command_queue on, cl_kernel kernel, cl_uint rank, const size_t *offset,
                        const size_t *items, const size_t *group, cl_uint waits,
                        const cl_event *awaited, cl_event *wanted) {
  if (report_launch == NULL)
    return clEnqueueNDRangeKernel(on, kernel, rank, offset, items, group, waits, awaited, wanted);
  cl_event event;
  TRY(flush_cache());
  TRY(clEnqueueNDRangeKernel(on, kernel, rank, offset, items, group, waits, awaited, &event));
  TRY(clWaitForEvents(1, &event));
  cl_ulong start = 0;
  cl_ulong end = 0;
  char name[1024];
  TRY(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
  TRY(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
  TRY(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
  report_launch(name, (double)(end - start) / 1e6);
  if (wanted == NULL) return clReleaseEvent(event);
  *wanted = event;
  return CL_SUCCESS;
}

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

sl_status sl_timer_call(sl_timer_pipeline *call, sl_context *ctx, void **values, double *ms) {
  SL_TRY(sl_opencl_report(ctx, SL_ERROR_DEVICE, "flushing the cache", flush_cache()));
  SL_TRY(sl_opencl_report(ctx, SL_ERROR_DEVICE, "flushing the cache", clFinish(queue)));
  const double start = now_ms();
  SL_TRY(call(ctx, values));
  SL_TRY(sl_sync(ctx));
  *ms = now_ms() - start;
  return SL_OK;
}

sl_status sl_timer_kernels(sl_timer_pipeline *call, sl_context *ctx, void **values,
                           void (*report)(const char *, double)) {
  report_launch = report;
  const sl_status outcome = call(ctx, values);
  report_launch = NULL;
  return outcome;
}
