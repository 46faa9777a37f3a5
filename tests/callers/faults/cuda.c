// The linker's --wrap puts these between the runtime and CUDA.
#include <cuda_runtime.h>

#include "faults.h"

#define WRAP(function, ...)               \
  __typeof__(function) __real_##function; \
  cudaError_t __wrap_##function(__VA_ARGS__)

static cudaError_t counted(cudaError_t error, int change) {
  if (error == cudaSuccess) live_resources += change;
  return error;
}

WRAP(cudaMalloc, void **memory, size_t bytes) {
  if (should_fail("an allocation failed")) return cudaErrorMemoryAllocation;
  return counted(__real_cudaMalloc(memory, bytes), 1);
}

WRAP(cudaFree, void *memory) { return counted(__real_cudaFree(memory), -1); }

WRAP(cudaStreamCreate, cudaStream_t *stream) {
  if (should_fail("opening a device failed")) return cudaErrorMemoryAllocation;
  return counted(__real_cudaStreamCreate(stream), 1);
}

WRAP(cudaStreamDestroy, cudaStream_t stream) {
  return counted(__real_cudaStreamDestroy(stream), -1);
}

WRAP(cudaMemcpyAsync, void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
     cudaStream_t stream) {
  if (should_fail("a copy failed")) return cudaErrorInvalidValue;
  return __real_cudaMemcpyAsync(to, from, bytes, kind, stream);
}

WRAP(cudaMemsetAsync, void *to, int byte, size_t bytes, cudaStream_t stream) {
  if (should_fail("a fill failed")) return cudaErrorInvalidValue;
  return __real_cudaMemsetAsync(to, byte, bytes, stream);
}

WRAP(cudaStreamSynchronize, cudaStream_t stream) {
  const cudaError_t error = __real_cudaStreamSynchronize(stream);
  return should_fail("a kernel or a copy failed") ? cudaErrorLaunchFailure : error;
}

__typeof__(sl_emulator_launch) __real_sl_emulator_launch;
cudaError_t __wrap_sl_emulator_launch(const char *name, uint3 grid, uint3 block,
                                      size_t shared_bytes, size_t argument_bytes,
                                      int has_host_pointer, void (*thread)(const void *),
                                      const void *closure, size_t closure_bytes,
                                      cudaStream_t stream) {
  if (should_fail("a launch failed")) return cudaErrorMemoryAllocation;
  if (should_fail("a launch failed")) grid.x = 0;
  return __real_sl_emulator_launch(name, grid, block, shared_bytes, argument_bytes,
                                   has_host_pointer, thread, closure, closure_bytes, stream);
}
