// Calls a pipeline on arrays from standard input, and writes them out with counts and times.
// Every number is 64 bits. The other end is driver/runner.cpp.

// Nothing here is timed, and optimising it would take longer than most runs do.
#ifdef __clang__
#pragma clang optimize off
#elif defined(__GNUC__)
#pragma GCC optimize("O0")
#endif

#include "sluice_harness.h"

typedef struct {
  char *block;
  size_t bytes;
  sl_buffer *buffer;
} argument;

static int64_t read_number(void) {
  int64_t number = 0;
  sl_harness_read(&number, sizeof number);
  return number;
}

static void write_number(int64_t number) { sl_harness_write(&number, sizeof number); }

/// Returns what to pass for the argument, or NULL if it cannot be wrapped.
static void *read_argument(sl_context *ctx, argument *result) {
  const sl_type type = (sl_type)read_number();
  const int rank = (int)read_number();
  const size_t offset = (size_t)read_number();
  int64_t extents[SL_MAX_RANK];
  int64_t strides[SL_MAX_RANK];
  result->bytes = (size_t)read_number();
  sl_harness_read(extents, (size_t)rank * sizeof *extents);
  sl_harness_read(strides, (size_t)rank * sizeof *strides);
  result->block = sl_harness_allocate(result->bytes);
  sl_harness_read(result->block, result->bytes);
  result->buffer =
      rank == 0 ? NULL : sl_wrap(ctx, result->block + offset, type, rank, extents, strides);
  return rank == 0 ? (void *)result->block : result->buffer;
}

static sl_status timed_call(sl_context *ctx, void **values, int64_t *nanoseconds) {
  const int64_t start = sl_harness_nanoseconds();
  sl_harness_mark(SL_CALL_BEGINS);
  const sl_status status = sl_harness_call(ctx, values);
  sl_harness_mark(SL_CALL_ENDS);
  SL_TRY(status);
  SL_TRY(sl_sync(ctx));
  *nanoseconds = sl_harness_nanoseconds() - start;
  return SL_OK;
}

static void write_error(const char *message) {
  size_t length = 0;
  while (message[length] != '\0') length++;
  write_number((int64_t)length);
  sl_harness_write(message, length);
}

static void serve_request(void) {
  const size_t repeat = (size_t)read_number();
  const size_t count = (size_t)read_number();
  sl_context *ctx = sl_context_create();
  argument *arguments = sl_harness_allocate(count * sizeof *arguments);
  void **values = (void **)sl_harness_allocate(count * sizeof *values);
  int64_t *times = sl_harness_allocate(repeat * sizeof *times);
  sl_status status = SL_OK;
  for (size_t i = 0; i < count; i++) {
    values[i] = read_argument(ctx, &arguments[i]);
    if (values[i] == NULL) status = SL_ERROR_ARGUMENT;
  }
  for (size_t i = 0; i < repeat && status == SL_OK; i++)
    status = timed_call(ctx, values, &times[i]);
  for (size_t i = 0; i < count && status == SL_OK; i++) {
    if (arguments[i].buffer != NULL) status = sl_update_host(arguments[i].buffer);
  }
  sl_harness_mark(SL_REQUEST_ENDS);

  write_number(status);
  if (status == SL_OK) {
    const sl_stats stats = sl_context_stats(ctx);
    sl_harness_write(times, repeat * sizeof *times);
    sl_harness_write(&stats, sizeof stats);
  } else {
    write_error(sl_error(ctx));
  }
  // A release waits for the device, which would hide a wait that is missing above.
  for (size_t i = 0; i < count && status == SL_OK; i++)
    sl_harness_write(arguments[i].block, arguments[i].bytes);
  for (size_t i = 0; i < count; i++) {
    sl_release(arguments[i].buffer);
    free(arguments[i].block);
  }
  sl_context_destroy(ctx);
  free(times);
  free((void *)values);
  free(arguments);
}

int main(void) {
  sl_harness_open_results();
  sl_harness_prepare();
  for (int64_t left = read_number(); left > 0; left--) serve_request();
  return 0;
}
