// Scatters into bytes and halfwords of the caller's device memory, which ends inside a word.
#include "expect.h"

#ifdef ON_CUDA
#include "sluice_cuda.h"

static void *device_memory(sl_context *ctx, size_t bytes) {
  void *memory = NULL;
  EXPECT(sl_cuda_start(ctx) == SL_OK && cudaMalloc(&memory, bytes) == cudaSuccess);
  return memory;
}
#else
#include "sluice_opencl.h"

static void *device_memory(sl_context *ctx, size_t bytes) {
  EXPECT(sl_opencl_start(ctx) == SL_OK);
  return clCreateBuffer(sl_opencl(ctx)->context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
}
#endif

// bytes[src[i]] += 1 from zeros, and halfwords[src[i]] += 1 from what is there.
sl_status count(sl_context *ctx, sl_buffer *src, sl_buffer *bytes, sl_buffer *halfwords);

int main(void) {
  const uint8_t values[] = {4, 4, 0};
  for (int64_t bins = 5; bins <= 8; bins += 3) {
    sl_context *ctx = sl_context_create();
    void *memory[] = {device_memory(ctx, (size_t)bins), device_memory(ctx, 2 * (size_t)bins)};
    sl_buffer *src = sl_wrap1d(ctx, values, SL_U8, 3);
    sl_buffer *bytes = sl_wrap_device(ctx, memory[0], SL_U8, 1, &bins, NULL);
    sl_buffer *halfwords = sl_wrap_device(ctx, memory[1], SL_U16, 1, &bins, NULL);
    memset(sl_host_overwrite(halfwords), 1, 2 * (size_t)bins);
    EXPECT(count(ctx, src, bytes, halfwords) == SL_OK);
    const int64_t allocations = sl_context_stats(ctx).device_allocations;
    EXPECT(count(ctx, src, bytes, halfwords) == SL_OK);
    EXPECT(sl_device_read(bytes) == memory[0] && sl_device_read(halfwords) == memory[1]);
    EXPECT(memcmp(sl_host_read(bytes), "\1\0\0\0\2", 5) == 0);
    const uint16_t *totals = sl_host_read(halfwords);
    EXPECT(totals[0] == 0x103 && totals[1] == 0x101 && totals[4] == 0x105);
    // Whole words are used in place.
    const sl_stats stats = sl_context_stats(ctx);
    EXPECT(stats.device_allocations == allocations &&
           (stats.device_copy_bytes == 0) == (bins == 8));
    sl_release(src);
    sl_release(bytes);
    sl_release(halfwords);
    sl_context_destroy(ctx);
  }
  return failures;
}
