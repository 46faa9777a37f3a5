// Whose error is whose on CUDA, and what has finished when a call or a release returns.
#include "cuda_errors.h"

#include "expect.h"
#include "sluice_cuda.h"

// Calls try_for_memory, and then sets d[i] = a[i] + 1.
sl_status up(sl_context *ctx, sl_buffer *a, sl_buffer *d);
sl_status up_host(sl_context *ctx, const int32_t *a, int32_t *d, int32_t N);

static cudaError_t launch_error;
static bool is_busy;

void try_for_memory(void) {
  void *memory = NULL;
  EXPECT(cudaMalloc(&memory, SIZE_MAX / 2) == cudaErrorMemoryAllocation);
}

__typeof__(sl_emulator_launch) __real_sl_emulator_launch;
cudaError_t __wrap_sl_emulator_launch(const char *name, uint3 grid, uint3 block,
                                      size_t shared_bytes, size_t argument_bytes,
                                      int has_host_pointer, void (*thread)(const void *),
                                      const void *closure, size_t closure_bytes,
                                      cudaStream_t stream) {
  is_busy = true;
  if (launch_error != cudaSuccess) return launch_error;
  return __real_sl_emulator_launch(name, grid, block, shared_bytes, argument_bytes,
                                   has_host_pointer, thread, closure, closure_bytes, stream);
}

__typeof__(cudaStreamSynchronize) __real_cudaStreamSynchronize;
cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t stream) {
  is_busy = false;
  return __real_cudaStreamSynchronize(stream);
}

int main(void) {
  const int32_t input[] = {1, 2, 3};
  int32_t output[3] = {0};
  const int64_t length = 3;
  sl_context *ctx = sl_context_create();
  EXPECT(up_host(ctx, input, output, 3) == SL_OK && output[2] == 4);
  EXPECT(cudaGetLastError() == cudaErrorMemoryAllocation);

  // A launch's own error is seen although the same one is pending.
  launch_error = cudaErrorMemoryAllocation;
  EXPECT(up_host(ctx, input, output, 3) == SL_ERROR_MEMORY && !is_busy);
  launch_error = cudaSuccess;

  void *memory = NULL;
  cudaMalloc(&memory, sizeof output);
  sl_buffer *a = sl_wrap1d(ctx, input, SL_I32, 3);
  sl_buffer *d = sl_wrap_device(ctx, memory, SL_I32, 1, &length, NULL);
  EXPECT(up(ctx, a, d) == SL_OK && is_busy);
  sl_release(d);
  EXPECT(!is_busy);
  sl_release(a);
  cudaFree(memory);

  launch_error = cudaErrorInvalidConfiguration;
  EXPECT(up_host(ctx, input, output, 3) == SL_ERROR_DEVICE && !is_busy);
  sl_context_destroy(ctx);
  return failures;
}
