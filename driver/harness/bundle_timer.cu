// bundle_timer.h by CUDA's events.
#include "bundle_timer.h"

#include <vector>

#include "bundle_timed_launch.h"
#undef cudaLaunchKernel
#include "sluice_cuda.h"

namespace {

struct Span {
  const char *kernel;
  cudaEvent_t start, stop;
};

cudaStream_t stream;
void *ballast;
int64_t ballast_words;
bool times_launches;
void (*launch_watcher)(const char *kernel);
std::vector<Span> spans;
cudaError_t first_error;

void note(cudaError_t error) {
  if (first_error == cudaSuccess) first_error = error;
}

sl_status status_of(sl_context *ctx) {
  return first_error == cudaSuccess
             ? SL_OK
             : sl_fail(ctx, SL_ERROR_DEVICE, cudaGetErrorString(first_error));
}

/// Writing would leave dirty lines, and the next kernel would pay for evicting them. The words are
/// all 0, which the compiler cannot know.
__global__ void read_ballast(uint64_t *words, int64_t count) {
  uint64_t seen = 0;
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    seen |= words[i];
  if (seen != 0) words[0] = seen;
}

/// The flush also keeps the device busy while the host enqueues what is to be timed.
void begin_span(const char *kernel) {
  constexpr int threads = 256;
  constexpr int words_per_thread = 16;
  Span span{kernel, nullptr, nullptr};
  note(cudaEventCreate(&span.start));
  note(cudaEventCreate(&span.stop));
  const auto blocks = static_cast<unsigned>(ballast_words / threads / words_per_thread + 1);
  auto *words = static_cast<uint64_t *>(ballast);
  void *arguments[] = {&words, &ballast_words};
  note(cudaLaunchKernel(read_ballast, blocks, threads, arguments, 0, stream));
  note(cudaEventRecord(span.start, stream));
  spans.push_back(span);
}

void end_span() { note(cudaEventRecord(spans.back().stop, stream)); }

template <class Report>
sl_status collect(sl_context *ctx, sl_status outcome, Report report) {
  note(cudaStreamSynchronize(stream));
  for (const Span &span : spans) {
    float ms = 0;
    note(cudaEventElapsedTime(&ms, span.start, span.stop));
    report(span.kernel, ms);
    note(cudaEventDestroy(span.start));
    note(cudaEventDestroy(span.stop));
  }
  spans.clear();
  return outcome != SL_OK ? outcome : status_of(ctx);
}

}  // namespace

const char *sl_timed_kernel_name;

sl_timed_launch::sl_timed_launch() {
  if (times_launches) begin_span(sl_timed_kernel_name);
  if (launch_watcher != nullptr) launch_watcher(sl_timed_kernel_name);
}

sl_timed_launch::~sl_timed_launch() {
  if (launch_watcher != nullptr) launch_watcher(nullptr);
  if (times_launches) end_span();
}

/// `watcher` gets the kernel's name before each launch, and null after it.
extern "C" void sl_timer_watch(void (*watcher)(const char *kernel)) { launch_watcher = watcher; }

sl_status sl_timer_open(sl_context *ctx, int64_t flush_bytes) {
  note(cudaStreamCreate(&stream));
  note(cudaMalloc(&ballast, static_cast<size_t>(flush_bytes)));
  note(cudaMemsetAsync(ballast, 0, static_cast<size_t>(flush_bytes), stream));
  ballast_words = flush_bytes / 8;
  SL_TRY(status_of(ctx));
  return sl_cuda_adopt_stream(ctx, stream);
}

sl_status sl_timer_call(sl_timer_pipeline *call, sl_context *ctx, void **values, double *ms) {
  begin_span("");
  const sl_status outcome = call(ctx, values);
  end_span();
  return collect(ctx, outcome, [&](const char *, double time) { *ms = time; });
}

sl_status sl_timer_kernels(sl_timer_pipeline *call, sl_context *ctx, void **values,
                           void (*report)(const char *, double)) {
  times_launches = true;
  const sl_status outcome = call(ctx, values);
  times_launches = false;
  return collect(ctx, outcome, report);
}

/// Times `count` copies within the device, each as a call is timed.
extern "C" sl_status sl_timer_copies(sl_context *ctx, size_t bytes, int count, double *ms) {
  void *from = nullptr;
  void *to = nullptr;
  note(cudaMalloc(&from, bytes));
  note(cudaMalloc(&to, bytes));
  note(cudaMemsetAsync(from, 1, bytes, stream));
  for (int i = 0; i < count && first_error == cudaSuccess; i++) {
    begin_span("");
    note(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream));
    end_span();
  }
  const sl_status status = collect(ctx, SL_OK, [&](const char *, double time) { *ms++ = time; });
  note(cudaFree(from));
  note(cudaFree(to));
  return status;
}
