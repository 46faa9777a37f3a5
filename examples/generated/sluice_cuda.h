// The `cuda` target: device memory and copies, on a stream that the context owns.
#ifndef SLUICE_CUDA_H
#define SLUICE_CUDA_H

#include <cuda_runtime.h>
#include <math.h>

#include "sluice.h"

#define SL_API_CUDA 1

static inline cudaStream_t sl_cuda_stream(const sl_context *ctx) {
  return (cudaStream_t)ctx->device.state;
}

static inline sl_status sl_cuda_report(sl_context *ctx, sl_status status, const char *action,
                                       cudaError_t error) {
  if (error == cudaSuccess) return SL_OK;
  // Otherwise the next launch would be blamed for it.
  (void)cudaGetLastError();
  return sl_refuse(ctx, status, "CUDA", action, " failed: ", cudaGetErrorString(error));
}

static inline sl_status sl_cuda_allocate(sl_context *ctx, size_t bytes, void **memory) {
  const cudaError_t error = cudaMalloc(memory, bytes);
  if (error != cudaSuccess) *memory = NULL;
  return sl_cuda_report(ctx, error == cudaErrorMemoryAllocation ? SL_ERROR_MEMORY : SL_ERROR_DEVICE,
                        "an allocation", error);
}

static inline sl_status sl_cuda_wait(sl_context *ctx) {
  return sl_cuda_report(ctx, SL_ERROR_DEVICE, "a kernel or a copy",
                        cudaStreamSynchronize(sl_cuda_stream(ctx)));
}

static inline void sl_cuda_release(sl_context *ctx, void *memory) {
  (void)cudaStreamSynchronize(sl_cuda_stream(ctx));
  (void)cudaFree(memory);
}

static inline sl_status sl_cuda_copy(sl_context *ctx, const sl_copy *copy) {
  char *device = (char *)copy->device + copy->offset;
  char *to = copy->to_device ? device : copy->host;
  const char *from = copy->to_device ? copy->host : device;
  const size_t to_pitch = copy->to_device ? copy->width : copy->host_pitch;
  const size_t from_pitch = copy->to_device ? copy->host_pitch : copy->width;
  const cudaMemcpyKind kind = copy->to_device ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
  cudaError_t error = cudaSuccess;
  // A two-dimensional copy limits its pitch.
  if (copy->rows > 1 && copy->host_pitch <= INT32_MAX) {
    error = cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, copy->width, copy->rows, kind,
                              sl_cuda_stream(ctx));
  } else {
    for (size_t row = 0; row < copy->rows && error == cudaSuccess; row++) {
      error = cudaMemcpyAsync(to + row * to_pitch, from + row * from_pitch, copy->width, kind,
                              sl_cuda_stream(ctx));
    }
  }
  SL_TRY(sl_cuda_report(ctx, SL_ERROR_DEVICE, "a copy", error));
  return copy->to_device ? (sl_status)SL_OK : sl_cuda_wait(ctx);
}

static inline void sl_cuda_close(sl_context *ctx) { (void)cudaStreamDestroy(sl_cuda_stream(ctx)); }

/// Uses the thread's current device.
static inline sl_status sl_cuda_start(sl_context *ctx) {
  bool is_needed;
  SL_TRY(sl_needs_device(ctx, SL_API_CUDA, &is_needed));
  if (!is_needed) return SL_OK;
  cudaStream_t stream = NULL;
  SL_TRY(sl_cuda_report(ctx, SL_ERROR_NO_DEVICE, "opening a device", cudaStreamCreate(&stream)));
  const sl_device device = {SL_API_CUDA,  stream,       sl_cuda_allocate, sl_cuda_release,
                            sl_cuda_copy, sl_cuda_wait, sl_cuda_close};
  ctx->device = device;
  return SL_OK;
}

static inline sl_status sl_cuda_check_grid(sl_context *ctx, int64_t blocks) {
  return blocks <= INT32_MAX ? (sl_status)SL_OK
                             : sl_fail(ctx, SL_ERROR_DEVICE,
                                       "CUDA: the output has more tiles than a grid can hold");
}

static inline sl_status sl_cuda_launched(sl_context *ctx) {
  SL_TRY(sl_cuda_report(ctx, SL_ERROR_DEVICE, "a launch", cudaGetLastError()));
  sl_count_launch(ctx);
  return SL_OK;
}

#endif
