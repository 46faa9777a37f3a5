// The `cuda` target: device memory, copies and launches, on one stream.
#ifndef SLUICE_CUDA_H
#define SLUICE_CUDA_H

#include <cuda_runtime.h>
#include <math.h>

#include "sluice_internal/gpu.h"

#ifdef __CUDACC__
#include "sluice_internal/cuda_atomics.h"
#include "sluice_internal/cuda_launch.h"
#include "sluice_internal/cuda_runs.h"
#endif

/// Where the context enqueues its work, once its device is open.
static inline cudaStream_t sl_cuda_stream(const sl_context *ctx) {
  return (cudaStream_t)ctx->device.state;
}

static inline sl_status sl_cuda_report(sl_context *ctx, sl_status status, const char *action,
                                       cudaError_t error) {
  if (error == cudaSuccess) return SL_OK;
  // It is reported here, so the caller's next check should not find it too.
  (void)cudaGetLastError();
  return sl_refuse(ctx, status, "CUDA", action, " failed: ", cudaGetErrorString(error));
}

/// Memory would otherwise be allocated on a device that the stream's kernels cannot reach.
static inline sl_status sl_cuda_require_current(sl_context *ctx) {
  int current = 0;
  SL_TRY(sl_cuda_report(ctx, SL_ERROR_DEVICE, "finding the device", cudaGetDevice(&current)));
  if (current == ctx->device.id) return SL_OK;
  return sl_fail(ctx, SL_ERROR_ARGUMENT, "CUDA: the context's device is not the current one");
}

static inline sl_status sl_cuda_allocate(sl_context *ctx, size_t bytes, void **memory) {
  SL_TRY(sl_cuda_require_current(ctx));
  // By default, an allocation would spoil a capture.
  enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  (void)cudaThreadExchangeStreamCaptureMode(&mode);
  const cudaError_t error = cudaMalloc(memory, bytes);
  (void)cudaThreadExchangeStreamCaptureMode(&mode);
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

static inline bool sl_cuda_can_adopt(sl_context *ctx, void *memory, size_t bytes,
                                     size_t element_bytes) {
  (void)ctx;
  (void)bytes;
  return (uintptr_t)memory % element_bytes == 0;
}

static inline bool sl_cuda_is_captured(sl_context *ctx) {
  enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  return cudaStreamIsCapturing(sl_cuda_stream(ctx), &status) == cudaSuccess &&
         status != cudaStreamCaptureStatusNone;
}

static inline cudaError_t sl_cuda_copy_planes(sl_context *ctx, const sl_copy *copy,
                                              enum cudaMemcpyKind kind) {
  const sl_rows to = copy->to;
  const sl_rows from = copy->from;
  struct cudaMemcpy3DParms box;
  memset(&box, 0, sizeof box);
  box.dstPtr = make_cudaPitchedPtr((char *)to.memory + to.offset, to.pitch, copy->width,
                                   to.plane_pitch / to.pitch);
  box.srcPtr = make_cudaPitchedPtr((char *)from.memory + from.offset, from.pitch, copy->width,
                                   from.plane_pitch / from.pitch);
  box.extent = make_cudaExtent(copy->width, copy->rows, copy->planes);
  box.kind = kind;
  return cudaMemcpy3DAsync(&box, sl_cuda_stream(ctx));
}

static inline sl_status sl_cuda_copy(sl_context *ctx, const sl_copy *copy) {
  char *to = (char *)copy->to.memory + copy->to.offset;
  const char *from = (const char *)copy->from.memory + copy->from.offset;
  const enum cudaMemcpyKind kind = copy->to.side == SL_HOST     ? cudaMemcpyDeviceToHost
                                   : copy->from.side == SL_HOST ? cudaMemcpyHostToDevice
                                                                : cudaMemcpyDeviceToDevice;
  const cudaError_t error =
      copy->planes > 1  ? sl_cuda_copy_planes(ctx, copy, kind)
      : copy->rows == 1 ? cudaMemcpyAsync(to, from, copy->width, kind, sl_cuda_stream(ctx))
                        : cudaMemcpy2DAsync(to, copy->to.pitch, from, copy->from.pitch, copy->width,
                                            copy->rows, kind, sl_cuda_stream(ctx));
  SL_TRY(sl_cuda_report(ctx, SL_ERROR_DEVICE, "a copy", error));
  return copy->to.side == SL_HOST ? sl_cuda_wait(ctx) : (sl_status)SL_OK;
}

static inline sl_status sl_cuda_fill(sl_context *ctx, const sl_copy *copy) {
  char *to = (char *)copy->to.memory + copy->to.offset;
  const cudaError_t error =
      copy->rows == 1
          ? cudaMemsetAsync(to, 0, copy->width, sl_cuda_stream(ctx))
          : cudaMemset2DAsync(to, copy->to.pitch, 0, copy->width, copy->rows, sl_cuda_stream(ctx));
  SL_TRY(sl_cuda_report(ctx, SL_ERROR_DEVICE, "a fill", error));
  ctx->stats.fills++;
  return SL_OK;
}

static inline void sl_cuda_leave_stream(sl_context *ctx) {
  (void)cudaStreamSynchronize(sl_cuda_stream(ctx));
}

static inline void sl_cuda_destroy_stream(sl_context *ctx) {
  sl_cuda_leave_stream(ctx);
  (void)cudaStreamDestroy(sl_cuda_stream(ctx));
}

/// Makes a new context work on the caller's stream, which is of the current device and must outlive
/// the context.
static inline sl_status sl_cuda_adopt_stream(sl_context *ctx, cudaStream_t stream) {
  SL_TRY(sl_require_no_device(ctx));
  int id = 0;
  SL_TRY(sl_cuda_report(ctx, SL_ERROR_NO_DEVICE, "opening a device", cudaGetDevice(&id)));
  const sl_device device = {SL_API_CUDA,
                            id,
                            stream,
                            sl_cuda_allocate,
                            sl_cuda_release,
                            sl_cuda_can_adopt,
                            sl_cuda_copy,
                            sl_cuda_fill,
                            NULL,
                            sl_cuda_wait,
                            sl_cuda_leave_stream,
                            sl_cuda_is_captured};
  ctx->device = device;
  return SL_OK;
}

/// Unless the context has a stream, makes one on the thread's current device.
static inline sl_status sl_cuda_start(sl_context *ctx) {
  SL_TRY(sl_context_status(ctx));
  if (ctx->device.api == SL_API_CUDA) return sl_cuda_require_current(ctx);
  SL_TRY(sl_require_no_device(ctx));
  cudaStream_t stream = NULL;
  SL_TRY(sl_cuda_report(ctx, SL_ERROR_NO_DEVICE, "opening a device", cudaStreamCreate(&stream)));
  const sl_status status = sl_cuda_adopt_stream(ctx, stream);
  if (status == SL_OK) ctx->device.close = sl_cuda_destroy_stream;
  if (status != SL_OK) (void)cudaStreamDestroy(stream);
  return status;
}

#ifdef __CUDACC__
template <class Kernel, class... Arguments>
static inline sl_status sl_cuda_launch(sl_context *ctx, Kernel kernel, int64_t blocks,
                                       unsigned threads, Arguments... arguments) {
  SL_TRY(ctx->sticky_error);
  if (blocks == 0) return SL_OK;
  if (blocks > INT32_MAX)
    return sl_fail(ctx, SL_ERROR_DEVICE, "CUDA: the output has more tiles than a grid can hold");
  const cudaError_t error = sl_launch(kernel, blocks, threads, sl_cuda_stream(ctx), arguments...);
  // A kernel's code and its threads' stacks are allocated at its first launch.
  SL_TRY(sl_cuda_report(ctx, error == cudaErrorMemoryAllocation ? SL_ERROR_MEMORY : SL_ERROR_DEVICE,
                        "a launch", error));
  sl_count_launch(ctx);
  return SL_OK;
}
#endif

#endif
