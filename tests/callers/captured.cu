// Captures calls in a CUDA graph, and runs that twice.
#include "expect.h"
#include "sluice_cuda.h"

// Three rounds of a[i] = a[i - 1] + 1 around a ring, and then the sum of a.
extern "C" sl_status turn(sl_context *ctx, sl_buffer *a, sl_buffer *total);
// The same sum, for the host.
extern "C" sl_status add_up(sl_context *ctx, sl_buffer *a, float *total);

enum { length = 40000 };
static float values[length + 1];

static cudaGraph_t end_capture(cudaStream_t stream) {
  cudaGraph_t graph = NULL;
  EXPECT(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
  return graph;
}

int main(void) {
  const int64_t shape[] = {length, 1};
  cudaStream_t stream = NULL;
  float *memory = NULL;
  cudaStreamCreate(&stream);
  cudaMalloc((void **)&memory, sizeof values);
  values[0] = 100;
  cudaMemcpyAsync(memory, values, sizeof values, cudaMemcpyHostToDevice, stream);
  cudaStreamSynchronize(stream);
  sl_context *ctx = sl_context_create();
  EXPECT(sl_cuda_adopt_stream(ctx, stream) == SL_OK);
  sl_buffer *a = sl_wrap_device(ctx, memory, SL_F32, 1, shape, NULL);
  sl_buffer *total = sl_wrap_device(ctx, memory + length, SL_F32, 1, shape + 1, NULL);

  // The first call allocates its temporaries too.
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  EXPECT(turn(ctx, a, total) == SL_OK);
  const cudaGraph_t graph = end_capture(stream);
  cudaGraphExec_t runnable = NULL;
  EXPECT(cudaGraphInstantiate(&runnable, graph, 0) == cudaSuccess);
  cudaGraphLaunch(runnable, stream);
  cudaGraphLaunch(runnable, stream);
  cudaMemcpyAsync(values, memory, sizeof values, cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  EXPECT(values[0] == 6 && values[6] == 106 && values[length] == 6 * length + 100);

  // A call that must wait is refused, and leaves the capture and the context usable.
  float sum = 0;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  EXPECT(add_up(ctx, a, &sum) != SL_OK && strstr(sl_error(ctx), "captured"));
  cudaGraphDestroy(end_capture(stream));
  EXPECT(add_up(ctx, a, &sum) == SL_OK && sum == 6 * length + 100);

  // The emulator has CUDA's rules.
  void *more = NULL;
  cudaGraph_t spoiled = NULL;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  EXPECT(cudaMalloc(&more, 4) == cudaErrorStreamCaptureUnsupported);
  EXPECT(cudaStreamEndCapture(stream, &spoiled) == cudaErrorStreamCaptureInvalidated);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
  EXPECT(cudaStreamSynchronize(stream) == cudaErrorStreamCaptureUnsupported);
  EXPECT(cudaStreamEndCapture(stream, &spoiled) == cudaErrorStreamCaptureInvalidated);

  cudaGraphExecDestroy(runnable);
  cudaGraphDestroy(graph);
  sl_release(a);
  sl_release(total);
  sl_context_destroy(ctx);
  cudaFree(memory);
  cudaStreamDestroy(stream);
  return failures;
}
