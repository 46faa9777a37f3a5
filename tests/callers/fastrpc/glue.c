// What a caller sees of FastRPC, with the pipelines of glue.pipe and of a second library.
#include "glue.h"

#include <string.h>

#include "../expect.h"
#include "old.h"
#include "sluice_rpc_cpu.h"
#include "transport.h"

enum { height = 40, width = 150, pixels = height * width, pitch = 2 * width + 11, margin = 0xEE };

static dsp_state *on_dsp;
static uint8_t image[pixels];
static uint8_t knots[2] = {5, 9};

static void *shared(int bytes) {
  return rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, bytes);
}

static bool says(const sl_context *ctx, const char *text) {
  return strstr(sl_error(ctx), text) != NULL;
}

static sl_buffer *window(sl_context *ctx, uint8_t *corner) {
  const int64_t extents[] = {height, width};
  const int64_t strides[] = {pitch, 1};
  return sl_wrap(ctx, corner, SL_U8, 2, extents, strides);
}

static uint8_t graded(uint8_t value, int gain) {
  return (uint8_t)(value * gain + knots[value & 1]);
}

static bool is_graded(const uint8_t *result, int stride, int gain) {
  bool is_right = result != NULL;
  for (int i = 0; is_right && i < pixels; i++)
    is_right = result[i / width * stride + i % width] == graded(image[i], gain);
  return is_right;
}

static sl_status grade_image(sl_context *ctx, int gain) {
  static uint8_t result[pixels];
  SL_TRY(grade_host(ctx, image, knots, gain, result, height, width));
  EXPECT(is_graded(result, width, gain));
  return SL_OK;
}

static void cached_stage_is_kept(sl_context *ctx) {
  uint8_t result[pixels];
  sl_buffer *src = sl_wrap2d(ctx, image, SL_U8, height, width);
  sl_buffer *curve = sl_wrap1d(ctx, knots, SL_U8, 2);
  sl_buffer *dst = sl_wrap2d(ctx, result, SL_U8, height, width);
  for (int frame = 0; frame < 10; frame++) {
    const int gain = frame < 8 ? 3 : 7;
    const int64_t launches = sl_context_stats(ctx).launches;
    ((uint8_t *)sl_host_write(src))[frame]++;
    if (frame == 5) ((uint8_t *)sl_host_write(curve))[1] = 77;
    EXPECT(grade(ctx, src, curve, gain, dst) == SL_OK);
    EXPECT(is_graded(sl_host_read(dst), width, gain));
    EXPECT(sl_context_stats(ctx).launches - launches ==
           1 + (frame == 0 || frame == 5 || frame == 8));
  }
  const sl_stats stats = sl_context_stats(ctx);
  EXPECT(stats.to_device_copies == 12 && stats.to_device_bytes == 10 * pixels + 4);
  EXPECT(stats.to_host_copies == 10 && stats.to_host_bytes == (int64_t)10 * pixels);
  EXPECT(stats.device_allocations == 3);
}

/// Grades the left window of `sheet` into the right one, and returns the bytes that were copied.
static int64_t grade_windows(sl_context *ctx, uint8_t *sheet) {
  const sl_stats before = sl_context_stats(ctx);
  memset(sheet, margin, (size_t)height * pitch);
  for (int i = 0; i < pixels; i++) sheet[1 + i / width * pitch + i % width] = image[i];
  sl_buffer *dst = window(ctx, sheet + width + 4);
  EXPECT(grade(ctx, window(ctx, sheet + 1), sl_wrap1d(ctx, knots, SL_U8, 2), 3, dst) == SL_OK);
  EXPECT(is_graded(sl_host_read(dst), pitch, 3));
  int changed = 0;
  for (int i = 0; i < height * pitch; i++) {
    const int x = i % pitch;
    if (x >= 1 && x <= width) {
      changed += sheet[i] != image[i / pitch * width + x - 1];
    } else if (x < width + 4 || x >= 2 * width + 4) {
      changed += sheet[i] != margin;
    }
  }
  EXPECT(changed == 0);
  const sl_stats after = sl_context_stats(ctx);
  return after.to_device_bytes + after.to_host_bytes - before.to_device_bytes -
         before.to_host_bytes - (int64_t)sizeof knots;
}

static void only_shared_memory_is_not_copied(sl_context *ctx) {
  enum { bytes = height * pitch, both_windows = 2 * pixels };
  uint8_t plain[bytes];
  EXPECT(grade_windows(ctx, plain) == both_windows);

  int fd = -1;
  uint8_t *ion = map_ion(bytes, &fd);
  EXPECT(sl_rpc_share(ctx, ion, bytes, -1) == SL_ERROR_ARGUMENT);
  EXPECT(sl_rpc_share(ctx, ion, bytes, fd) == SL_OK);
  EXPECT(sl_rpc_share(ctx, ion + 1, 1, fd) == SL_ERROR_ARGUMENT && says(ctx, "shared already"));
  EXPECT(grade_windows(ctx, ion) == 0);
  EXPECT(sl_rpc_unshare(ctx, ion) == SL_OK);
  EXPECT(sl_rpc_unshare(ctx, ion) == SL_ERROR_ARGUMENT);
  EXPECT(grade_windows(ctx, ion) == both_windows);
  // The context's end unshares this.
  EXPECT(sl_rpc_share(ctx, ion, bytes, fd) == SL_OK);

  uint8_t *block = shared(bytes);
  EXPECT(grade_windows(ctx, block) == both_windows);
  EXPECT(sl_rpc_share(ctx, block, bytes, rpcmem_to_fd(block)) == SL_OK);
  EXPECT(grade_windows(ctx, block) == 0);
  EXPECT(sl_rpc_unshare(ctx, block) == SL_OK);
  rpcmem_free(block);
}

static void results_stay_in_rpcmem_between_calls(sl_context *ctx) {
  uint8_t unread[pixels] = {0};
  uint8_t *block = shared(pixels);
  EXPECT(sl_rpc_start(ctx) == SL_OK);
  const int64_t extents[] = {height, width};
  EXPECT(sl_wrap_device(ctx, unread, SL_U8, 2, extents, NULL) == NULL);
  sl_buffer *curve = sl_wrap1d(ctx, knots, SL_U8, 2);
  sl_buffer *between = sl_wrap2d(ctx, unread, SL_U8, height, width);
  sl_buffer *dst = sl_wrap_device(ctx, block, SL_U8, 2, extents, NULL);
  EXPECT(grade(ctx, sl_wrap2d(ctx, image, SL_U8, height, width), curve, 3, between) == SL_OK);
  EXPECT(grade(ctx, between, curve, 5, dst) == SL_OK);
  EXPECT(sl_device_read(dst) == block &&
         block[pixels - 1] == graded(graded(image[pixels - 1], 3), 5));
  EXPECT(sl_context_stats(ctx).to_device_copies == 2 && sl_context_stats(ctx).to_host_copies == 0);
  sl_release(dst);
  rpcmem_free(block);
}

static void inout_arrays_come_back_after_swaps(sl_context *ctx) {
  int32_t plain[7];
  int32_t *block = shared(sizeof plain);
  int32_t *const places[] = {plain, block, plain};
  const int64_t extents[] = {2, 3};
  const int64_t strides[] = {4, 1};
  const int32_t before[] = {10, 20, 30, -1, 40, 50, 60};
  const int32_t after[] = {34, 14, 24, -1, 64, 44, 54};
  sl_buffer *u = sl_wrap(ctx, plain, SL_I32, 2, extents, strides);
  for (int i = 0; i < 3; i++) {
    EXPECT(sl_rebind(u, memcpy(places[i], before, sizeof before)) == SL_OK);
    EXPECT(roll(ctx, u, 3) == SL_OK && roll(ctx, u, 1) == SL_OK);
    EXPECT(sl_host_read(u) == places[i] && memcmp(places[i], after, sizeof after) == 0);
  }
  EXPECT(sl_context_stats(ctx).to_device_bytes == 48 && sl_context_stats(ctx).to_host_bytes == 48);
  rpcmem_free(block);
}

static void scalars_and_empty_arrays_cross(sl_context *ctx) {
  uint64_t wide = 0x1FFFFFFFF;
  bool opposite = false;
  float total = 0;
  const sl_f16 quarter = sl_f16_from_float(0.25f);
  EXPECT(scalars(ctx, false, -3, quarter, 100.5, &wide, &opposite, &total) == SL_OK);
  EXPECT(wide == 0x200000000 && opposite && total == 97.75f);
  EXPECT(scalars(ctx, true, 0, quarter, 1, &wide, &opposite, &total) == SL_ERROR_SHAPE);
  EXPECT(wide == 0x200000000 && opposite && total == 97.75f);

  const uint8_t lower[] = {1, 2, 3, 4, 5};
  const uint8_t upper[] = {16, 32, 0, 0, 0};
  const uint8_t top = 128;
  uint8_t mixed[2] = {0, 0};
  int32_t sum = -1;
  EXPECT(close_host(ctx, lower, upper, &top, mixed, &sum, 5) == SL_OK);
  EXPECT(mixed[0] == 145 && mixed[1] == 162 && sum == 15);
  EXPECT(close_host(ctx, NULL, NULL, &top, NULL, &sum, 0) == SL_OK && sum == 0);
}

static void a_refused_call_writes_nothing(sl_context *ctx) {
  uint8_t result[pixels];
  sl_buffer *src = sl_wrap2d(ctx, image, SL_U8, height, width);
  sl_buffer *curve = sl_wrap1d(ctx, knots, SL_U8, 2);
  sl_buffer *dst = sl_wrap2d(ctx, memset(result, margin, pixels), SL_U8, height, width);
  const int calls = transport.calls;
  EXPECT(grade(ctx, src, NULL, 3, dst) == SL_ERROR_ARGUMENT && says(ctx, "grade: curve is NULL"));
  EXPECT(grade(ctx, src, curve, 3, src) == SL_ERROR_ARGUMENT && says(ctx, "dst overlaps src"));
  EXPECT(transport.calls == calls);

  EXPECT(grade(ctx, src, curve, -1, dst) == SL_ERROR_SHAPE && says(ctx, "gain >= 0"));
  EXPECT(sl_host_read(dst) == result && result[0] == margin && result[pixels - 1] == margin);
  // Nor does it lose a result that has not been read.
  EXPECT(grade(ctx, src, curve, 3, dst) == SL_OK);
  EXPECT(grade(ctx, src, sl_wrap1d(ctx, knots, SL_U8, 1), 4, dst) == SL_ERROR_SHAPE);
  EXPECT(says(ctx, "grade: curve must have the shape [2]"));
  EXPECT(is_graded(sl_host_read(dst), width, 3));
}

static void arrays_that_do_not_fit_are_refused(sl_context *ctx) {
  // Neither is read.
  static int32_t start;
  EXPECT(roll(ctx, sl_wrap2d(ctx, &start, SL_I32, 1 << 15, 1 << 14), 1) == SL_ERROR_SHAPE);
  EXPECT(says(ctx, "roll: u takes 2 GiB or more"));
  EXPECT(roll(ctx, sl_wrap2d(ctx, &start, SL_I32, 1, file_bytes), 1) == SL_ERROR_MEMORY);
  EXPECT(says(ctx, "out of rpcmem") && grade_image(ctx, 2) == SL_OK);
}

static void each_library_and_context_has_a_handle(sl_context *ctx) {
  sl_context *second = sl_context_create();
  const int opens = transport.opens;
  int32_t twice = 0;
  for (int i = 1; i <= 2; i++) {
    EXPECT(grade_image(ctx, i) == SL_OK && grade_image(second, 7) == SL_OK);
    EXPECT(v2_same(ctx, i, &twice) == SL_OK && twice == 2 * i);
  }
  EXPECT(transport.opens == opens + 3);
  sl_context_destroy(second);
  EXPECT(v2_changed(ctx, 1, &twice) == SL_ERROR_VERSION && twice == 4);
  EXPECT(says(ctx, "libv2_old_rpc_skel.so") && says(ctx, "other parameters"));
}

static void rows_are_spread_over_the_units(sl_context *ctx) {
  on_dsp->threads_that_locked = 0;
  EXPECT(grade_image(ctx, 2) == SL_OK && on_dsp->threads_that_locked == 4);
  EXPECT(on_dsp->hvx_votes == 1 && on_dsp->clock_votes == 1 && on_dsp->set_ups == 1);
  on_dsp->refuses_locks = true;
  EXPECT(grade_image(ctx, 3) == SL_ERROR_NO_DEVICE && says(ctx, "could not lock HVX"));
  on_dsp->refuses_locks = false;
  EXPECT(grade_image(ctx, 3) == SL_OK);
}

static void a_handle_takes_what_vtcm_there_is(sl_context *ctx) {
  enum { rows = 4, columns = 256 };
  uint8_t scrambled[rows * columns];
  EXPECT(scramble_host(ctx, image, scrambled, rows, columns) == SL_OK);
  EXPECT(on_dsp->vtcm_bytes_held == 128 << 10);
  for (int i = 0; i < rows * columns; i++)
    EXPECT(scrambled[i] == image[(image[i] & 3) * columns + i % columns]);
}

static void handles_outnumber_the_clients_for_power(sl_context *ctx) {
  enum { count = 9 };
  sl_context *others[count];
  on_dsp->hvx_units = 1;
  for (int i = 0; i < count; i++) {
    others[i] = sl_context_create();
    EXPECT(grade_image(others[i], 2) == SL_OK);
  }
  for (int i = 0; i < count; i++) sl_context_destroy(others[i]);
  on_dsp->hvx_units = 4;
  EXPECT(grade_image(ctx, 2) == SL_OK && on_dsp->power_clients == 1 && on_dsp->clock_votes == 1);
}

static void opening_is_tried_again_and_takes_what_threads_there_are(sl_context *ctx) {
  int32_t *const settings[] = {&on_dsp->hvx_units, &on_dsp->most_threads, &on_dsp->refuses_set_up};
  for (int i = 0; i < 3; i++) {
    const int32_t usual = *settings[i];
    *settings[i] = !usual;
    EXPECT(grade_image(ctx, 2) == SL_ERROR_NO_DEVICE);
    EXPECT(says(ctx, "0x80000401: could not open file:///libglue_rpc_skel.so"));
    *settings[i] = usual;
  }
  on_dsp->most_threads = 2;
  on_dsp->threads_that_locked = 0;
  EXPECT(grade_image(ctx, 2) == SL_OK && on_dsp->threads_that_locked == 2);
}

static void a_lost_dsp_sticks_to_the_context(void) {
  sl_context *ctx = sl_context_create();
  sl_buffer *curve = sl_wrap1d(ctx, knots, SL_U8, 2);
  EXPECT(grade_image(ctx, 2) == SL_OK);
  stop_dsp();
  EXPECT(grade_image(ctx, 2) == SL_ERROR_DEVICE && says(ctx, "grade: FastRPC error 0x68"));
  const int calls = transport.calls;
  EXPECT(grade_image(ctx, 2) == SL_ERROR_DEVICE && transport.calls == calls);
  EXPECT(sl_host_read(curve) == NULL);
  sl_release(curve);
  sl_context_destroy(ctx);
  EXPECT(transport.closes == transport.opens && transport.registered == 0);
}

static void in_new_context(void (*scenario)(sl_context *ctx)) {
  sl_context *ctx = sl_context_create();
  scenario(ctx);
  while (ctx->wrapped != NULL) sl_release(ctx->wrapped);
  sl_context_destroy(ctx);
  EXPECT(transport.closes == transport.opens && transport.registered == 0);
  EXPECT(on_dsp->threads == 0 && on_dsp->semaphores == 0 && on_dsp->locks_held == 0);
  EXPECT(on_dsp->vtcm_bytes_held == 0);
  EXPECT(on_dsp->power_clients == 0 && on_dsp->set_ups == 0 && on_dsp->live_allocations == 0);
}

int main(int count, char **arguments) {
  if (count < 2) return 1;
  on_dsp = start_dsp(arguments + 1);
  for (int i = 0; i < pixels; i++) image[i] = (uint8_t)(i * 7 + i / 13);
  in_new_context(cached_stage_is_kept);
  in_new_context(only_shared_memory_is_not_copied);
  in_new_context(results_stay_in_rpcmem_between_calls);
  in_new_context(inout_arrays_come_back_after_swaps);
  in_new_context(scalars_and_empty_arrays_cross);
  in_new_context(a_refused_call_writes_nothing);
  in_new_context(arrays_that_do_not_fit_are_refused);
  in_new_context(each_library_and_context_has_a_handle);
  in_new_context(rows_are_spread_over_the_units);
  in_new_context(a_handle_takes_what_vtcm_there_is);
  in_new_context(handles_outnumber_the_clients_for_power);
  in_new_context(opening_is_tried_again_and_takes_what_threads_there_are);
  a_lost_dsp_sticks_to_the_context();
  // The statistics are the whole truth only if the transport itself copied no image.
  EXPECT(transport.longest_copy > 0 && transport.longest_copy < 1024);
  return failures;
}
