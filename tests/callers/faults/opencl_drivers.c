// The runtime on drivers that are busy, lazy, small or failing. PoCL does the work behind each.
#include "expect.h"
#include "sluice_opencl.h"

// d[i] = a[i] + 1, and d[i] = a[i] - 1, from one file.
sl_status up(sl_context *ctx, sl_buffer *a, sl_buffer *d);
sl_status up_host(sl_context *ctx, const int32_t *a, int32_t *d, int32_t N);
sl_status down_host(sl_context *ctx, const int32_t *a, int32_t *d, int32_t N);
// With --strict-fp, from one file: d[i] = a[i] / 2 of integers, and a[i] + 2 and a[i] / 3 of
// floats.
sl_status strict_half_host(sl_context *ctx, const int32_t *a, int32_t *d, int32_t N);
sl_status strict_sum_host(sl_context *ctx, const float *a, float *d, int32_t N);
sl_status strict_third_host(sl_context *ctx, const float *a, float *d, int32_t N);

#define WRAP(function, ...)               \
  __typeof__(function) __real_##function; \
  cl_int __wrap_##function(__VA_ARGS__)
#define EVENTS cl_uint count, const cl_event *waits, cl_event *event

static struct {
  /// While it is set, the queue stands still until someone waits for it.
  cl_event gate;
  bool refuses_launch;
  bool fails_kernel;
  /// Memory of more than this is refused when it is placed, or when it is first written.
  size_t room_to_place;
  size_t room_to_write;
  size_t most_threads_of_up;
  cl_device_fp_config lacks;

  size_t last_threads;
  int launches_unflushed;
} driver;

static size_t most_threads_of(cl_kernel kernel) {
  char name[64];
  clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
  return strcmp(name, "up_d") == 0 ? driver.most_threads_of_up : SIZE_MAX;
}

static size_t size_of(cl_mem memory) {
  size_t bytes = 0;
  clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
  return bytes;
}

WRAP(clFinish, cl_command_queue queue) {
  if (driver.gate != NULL) clSetUserEventStatus(driver.gate, CL_COMPLETE);
  driver.gate = NULL;
  return __real_clFinish(queue);
}

WRAP(clFlush, cl_command_queue queue) {
  driver.launches_unflushed = 0;
  return __real_clFlush(queue);
}

WRAP(clEnqueueNDRangeKernel, cl_command_queue queue, cl_kernel kernel, cl_uint rank,
     const size_t *offset, const size_t *items, const size_t *group, EVENTS) {
  if (driver.refuses_launch) return CL_OUT_OF_RESOURCES;
  if (*group > most_threads_of(kernel)) return CL_INVALID_WORK_GROUP_SIZE;
  driver.last_threads = *group;
  driver.launches_unflushed++;
  if (!driver.fails_kernel)
    return __real_clEnqueueNDRangeKernel(queue, kernel, rank, offset, items, group, count, waits,
                                         event);
  // As after a watchdog's reset, the enqueue succeeds and only the event tells.
  cl_context context;
  clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), (void *)&context, NULL);
  *event = clCreateUserEvent(context, NULL);
  return clSetUserEventStatus(*event, CL_OUT_OF_RESOURCES);
}

WRAP(clEnqueueMigrateMemObjects, cl_command_queue queue, cl_uint objects, const cl_mem *memory,
     cl_mem_migration_flags flags, EVENTS) {
  if (size_of(*memory) > driver.room_to_place) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return __real_clEnqueueMigrateMemObjects(queue, objects, memory, flags, count, waits, event);
}

WRAP(clEnqueueWriteBuffer, cl_command_queue queue, cl_mem memory, cl_bool blocks, size_t offset,
     size_t bytes, const void *host, EVENTS) {
  if (bytes > driver.room_to_write || size_of(memory) > driver.room_to_place)
    return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return __real_clEnqueueWriteBuffer(queue, memory, blocks, offset, bytes, host, count, waits,
                                     event);
}

WRAP(clGetKernelWorkGroupInfo, cl_kernel kernel, cl_device_id device,
     cl_kernel_work_group_info name, size_t bytes, void *value, size_t *written) {
  const cl_int error = __real_clGetKernelWorkGroupInfo(kernel, device, name, bytes, value, written);
  size_t *limit = value;
  if (name == CL_KERNEL_WORK_GROUP_SIZE && *limit > most_threads_of(kernel))
    *limit = most_threads_of(kernel);
  return error;
}

WRAP(clGetDeviceInfo, cl_device_id device, cl_device_info name, size_t bytes, void *value,
     size_t *written) {
  const cl_int error = __real_clGetDeviceInfo(device, name, bytes, value, written);
  if (name == CL_DEVICE_SINGLE_FP_CONFIG) *(cl_device_fp_config *)value &= ~driver.lacks;
  return error;
}

WRAP(clBuildProgram, cl_program program, cl_uint count, const cl_device_id *devices,
     const char *options, void (*notify)(cl_program, void *), void *user) {
  if ((driver.lacks & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0 &&
      strstr(options, "correctly-rounded") != NULL)
    return CL_INVALID_BUILD_OPTIONS;
  return __real_clBuildProgram(program, count, devices, options, notify, user);
}

enum { small = 16, large = 20000 };
static int32_t input[large];
static int32_t output[large];

static bool output_is(int32_t length, int32_t change) {
  for (int32_t i = 0; i < length; i++) {
    if (output[i] != input[i] + change) return false;
  }
  return true;
}

static void keep_busy(sl_context *ctx) {
  sl_opencl_start(ctx);
  if (driver.gate != NULL) return;
  driver.gate = clCreateUserEvent(sl_opencl(ctx)->context, NULL);
  clEnqueueBarrierWithWaitList(sl_opencl_queue(ctx), 1, &driver.gate, NULL);
}

static void a_refused_launch_waits_for_the_upload(sl_context *ctx) {
  keep_busy(ctx);
  driver.refuses_launch = true;
  EXPECT(up_host(ctx, input, output, small) == SL_ERROR_DEVICE && driver.gate == NULL);
  keep_busy(ctx);
  EXPECT(sl_sync(ctx) == SL_ERROR_DEVICE && driver.gate == NULL);
}

static void memory_of_the_callers_is_idle_once_it_is_let_go(sl_context *ctx) {
  const int64_t length = small;
  keep_busy(ctx);
  cl_mem frames[2];
  for (int i = 0; i < 2; i++)
    frames[i] = clCreateBuffer(sl_opencl(ctx)->context, 0, small * sizeof *output, NULL, NULL);
  sl_buffer *a = sl_wrap1d(ctx, input, SL_I32, small);
  sl_buffer *d = sl_wrap_device(ctx, frames[0], SL_I32, 1, &length, NULL);
  EXPECT(up(ctx, a, d) == SL_OK && driver.gate != NULL && driver.launches_unflushed == 0);
  EXPECT(sl_rebind_device(d, frames[1]) == SL_OK && driver.gate == NULL);
  keep_busy(ctx);
  EXPECT(up(ctx, a, d) == SL_OK && driver.gate != NULL);
  sl_release(d);
  EXPECT(driver.gate == NULL);
  for (int i = 0; i < 2; i++) clReleaseMemObject(frames[i]);
}

static void a_failed_kernel_fails_its_call(sl_context *ctx) {
  EXPECT(up_host(ctx, input, output, small) == SL_OK);
  driver.fails_kernel = true;
  EXPECT(up_host(ctx, input + 1, output, small) == SL_ERROR_DEVICE);
  EXPECT(strstr(sl_error(ctx), "a kernel or a copy failed with error -5") != NULL);
}

static void a_failed_kernel_is_found_behind_many_others(sl_context *ctx) {
  sl_buffer *a = sl_wrap1d(ctx, input, SL_I32, small), *d = sl_wrap1d(ctx, output, SL_I32, small);
  sl_status status = SL_OK;
  for (int i = 0; i < 2 * SL_OPENCL_MOST_EVENTS && status == SL_OK; i++) {
    driver.fails_kernel = i == 5;
    status = up(ctx, a, d);
  }
  EXPECT(status == SL_ERROR_DEVICE && sl_host_read(d) == NULL);
}

static void running_out_of_memory_loses_nothing(sl_context *ctx) {
  static int32_t spare[large];
  size_t *const rooms[] = {&driver.room_to_place, &driver.room_to_write};
  sl_buffer *a = sl_wrap1d(ctx, input, SL_I32, small), *d = sl_wrap1d(ctx, output, SL_I32, small);
  for (int i = 0; i < 2; i++) {
    *rooms[i] = 1000;
    memset(sl_host_overwrite(d), 0, small * sizeof *output);
    EXPECT(up(ctx, a, d) == SL_OK);
    EXPECT(up_host(ctx, input, spare, large) == SL_ERROR_MEMORY);
    EXPECT(sl_host_read(d) == output && output_is(small, 1));
    EXPECT(up_host(ctx, input, spare, small) == SL_OK);
    *rooms[i] = SIZE_MAX;
  }
  EXPECT(up_host(ctx, input, output, large) == SL_OK && output_is(large, 1));
}

static void only_the_kernel_with_a_lower_limit_gets_fewer_threads(sl_context *ctx) {
  driver.most_threads_of_up = 96;
  EXPECT(up_host(ctx, input, output, large) == SL_OK && output_is(large, 1));
  EXPECT(driver.last_threads == 64);
  EXPECT(down_host(ctx, input, output, large) == SL_OK && output_is(large, -1));
  EXPECT(driver.last_threads == 256);
}

static void a_limit_below_a_warp_is_named(sl_context *ctx) {
  driver.most_threads_of_up = 16;
  EXPECT(up_host(ctx, input, output, large) == SL_ERROR_NO_DEVICE);
  EXPECT(strstr(sl_error(ctx), "up_d needs work-groups of 32") != NULL);
}

static void strict_integers_need_nothing_of_floats(sl_context *ctx) {
  float value = 6, result = 0;
  driver.lacks = CL_FP_DENORM | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  EXPECT(strict_half_host(ctx, input, output, small) == SL_OK && output[3] == input[3] / 2);
  EXPECT(strict_sum_host(ctx, &value, &result, 1) == SL_ERROR_NO_DEVICE);
  EXPECT(strstr(sl_error(ctx), "needs a device with denormals") != NULL);
}

static void strict_sums_need_no_exact_division(sl_context *ctx) {
  float value = 6, result = 0;
  driver.lacks = CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  EXPECT(strict_sum_host(ctx, &value, &result, 1) == SL_OK && result == 8);
  EXPECT(strict_third_host(ctx, &value, &result, 1) == SL_ERROR_NO_DEVICE);
  EXPECT(strstr(sl_error(ctx), "correctly rounded divide") != NULL);
}

static void in_new_context(void (*scenario)(sl_context *ctx)) {
  memset(&driver, 0, sizeof driver);
  driver.room_to_place = driver.room_to_write = driver.most_threads_of_up = SIZE_MAX;
  sl_context *ctx = sl_context_create();
  scenario(ctx);
  while (ctx->wrapped != NULL) sl_release(ctx->wrapped);
  sl_context_destroy(ctx);
}

int main(void) {
  for (int i = 0; i < large; i++) input[i] = 7 * i;
  in_new_context(a_refused_launch_waits_for_the_upload);
  in_new_context(memory_of_the_callers_is_idle_once_it_is_let_go);
  in_new_context(a_failed_kernel_fails_its_call);
  in_new_context(a_failed_kernel_is_found_behind_many_others);
  in_new_context(running_out_of_memory_loses_nothing);
  in_new_context(only_the_kernel_with_a_lower_limit_gets_fewer_threads);
  in_new_context(a_limit_below_a_warp_is_named);
  in_new_context(strict_integers_need_nothing_of_floats);
  in_new_context(strict_sums_need_no_exact_division);
  return failures;
}
