// Calls a Halide pipeline once on Hexagon Linux, between the marks that the packet counter watches.
// Arrays come from standard input and the last goes to standard output; see halide_packets.py.
#include <HalideRuntime.h>

#include "sluice_harness.h"

enum { max_arrays = 8, vector_bytes = 128 };

int pipeline_argv(void **arguments);

/// hexagon_system.c wants a name, but nothing here opens the file.
const char sl_harness_results[] = "";

/// Halide may load one vector past the end of an array, and the next page would fault.
static void *allocate(size_t bytes) { return sl_harness_allocate(bytes + vector_bytes); }

void *halide_malloc(void *context, size_t bytes) {
  (void)context;
  return allocate(bytes);
}

void halide_free(void *context, void *memory) {
  (void)context;
  free(memory);
}

int halide_qurt_hvx_lock(void *context) {
  (void)context;
  return 0;
}

void halide_qurt_hvx_unlock_as_destructor(void *context, void *object) {
  (void)context, (void)object;
}

static int32_t read_number(void) {
  int32_t number = 0;
  sl_harness_read(&number, sizeof number);
  return number;
}

/// Returns the array's bytes. Halide is built not to check its type.
static size_t read_array(halide_buffer_t *array) {
  const size_t bytes = (size_t)read_number();
  array->dimensions = read_number();
  array->dim = allocate((size_t)array->dimensions * sizeof *array->dim);
  for (int32_t axis = 0, stride = 1; axis < array->dimensions; axis++) {
    array->dim[axis] = (halide_dimension_t){.extent = read_number(), .stride = stride};
    stride *= array->dim[axis].extent;
  }
  array->host = allocate(bytes);
  sl_harness_read(array->host, bytes);
  return bytes;
}

int main(void) {
  static halide_buffer_t arrays[max_arrays];
  void *arguments[max_arrays];
  const int32_t count = read_number();
  if (count < 1 || count > max_arrays) return 1;
  size_t last_bytes = 0;
  for (int32_t i = 0; i < count; i++) {
    last_bytes = read_array(&arrays[i]);
    arguments[i] = &arrays[i];
  }
  sl_harness_mark(SL_CALL_BEGINS);
  const int status = pipeline_argv(arguments);
  sl_harness_mark(SL_CALL_ENDS);
  sl_harness_mark(SL_REQUEST_ENDS);
  sl_harness_print(1, arrays[count - 1].host, last_bytes);
  return status;
}
