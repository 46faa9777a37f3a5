// Works on the caller's CUDA stream and memory, one array of which comes as a DLPack tensor.
#include "expect.h"
#include "sluice_cuda.h"

// The members of DLTensor that the runtime reads.
typedef struct {
  void *data;
  struct {
    int device_type, device_id;
  } device;
  int ndim;
  struct {
    int code, bits, lanes;
  } dtype;
  const int64_t *shape;
  const int64_t *strides;
  uint64_t byte_offset;
} tensor;

// d[i] = a[i] + 1.
extern "C" sl_status increment(sl_context *ctx, sl_buffer *a, sl_buffer *d);

int main(void) {
  int32_t values[] = {1, 2, 3, 0, 0, 0};
  const int64_t length = 3;
  cudaStream_t stream = NULL;
  void *memory = NULL;
  cudaSetDevice(1);
  cudaStreamCreate(&stream);
  cudaMalloc(&memory, sizeof values);
  cudaMemcpyAsync(memory, values, sizeof values, cudaMemcpyHostToDevice, stream);

  sl_context *ctx = sl_context_create();
  EXPECT(sl_cuda_adopt_stream(ctx, stream) == SL_OK && sl_cuda_stream(ctx) == stream);
  const tensor second_half = {memory, {2, 1}, 1, {0, 32, 1}, &length, NULL, sizeof values / 2};
  sl_buffer *a = sl_wrap_device(ctx, memory, SL_I32, 1, &length, NULL);
  sl_buffer *d = sl_wrap_dlpack(ctx, &second_half);
  tensor elsewhere = second_half;
  elsewhere.device.device_id = 0;
  EXPECT(sl_wrap_dlpack(ctx, &elsewhere) == NULL && strstr(sl_error(ctx), "another CUDA device"));
  cudaSetDevice(0);
  EXPECT(increment(ctx, a, d) == SL_ERROR_ARGUMENT && strstr(sl_error(ctx), "not the current"));
  cudaSetDevice(1);
  // The caller's own error is not the pipeline's, and is still there to be read.
  EXPECT(cudaFree(values) == cudaErrorInvalidValue);
  EXPECT(increment(ctx, a, d) == SL_OK);
  EXPECT(cudaGetLastError() == cudaErrorInvalidValue);
  cudaMemcpyAsync(values, memory, sizeof values, cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  EXPECT(values[2] == 3 && values[3] == 2 && values[5] == 4);
  const sl_stats stats = sl_context_stats(ctx);
  EXPECT(stats.to_device_copies + stats.to_host_copies + stats.device_allocations == 0);
  sl_release(a);
  sl_release(d);
  sl_context_destroy(ctx);
  cudaFree(memory);
  cudaStreamDestroy(stream);
  return failures;
}
