// Calls code that has no runtime, on memory of its own. OWN_CUDA or OWN_OPENCL says where that is.
#include "blur.h"

enum { height = 70, width = 300, stride = 320, size = height * stride, padding = 0xA5 };
enum { most_scratch_bytes = 1 << 22 };

static uint8_t src[size], dst[size];

#if defined(OWN_CUDA)

static int call(int32_t rows, size_t scratch_bytes) {
  void *memory[3];
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  for (int i = 0; i < 3; i++) cudaMalloc(&memory[i], i < 2 ? size : most_scratch_bytes);
  cudaMemcpyAsync(memory[0], src, size, cudaMemcpyHostToDevice, stream);
  cudaMemcpyAsync(memory[1], dst, size, cudaMemcpyHostToDevice, stream);
  const cudaError_t error =
      blur(memory[0], stride, memory[1], stride, rows, width, memory[2], scratch_bytes, stream);
  cudaMemcpyAsync(dst, memory[1], size, cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  for (int i = 0; i < 3; i++) cudaFree(memory[i]);
  cudaStreamDestroy(stream);
  return (int)error;
}

#elif defined(OWN_OPENCL)

static int call(int32_t rows, size_t scratch_bytes) {
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem memory[] = {clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, src, NULL),
                     clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, dst, NULL),
                     clCreateBuffer(context, 0, most_scratch_bytes, NULL, NULL)};
  cl_program program;
  cl_int error = blur_build_kernels(queue, &program);
  if (error == CL_SUCCESS)
    error = blur(program, memory[0], stride, memory[1], stride, rows, width, memory[2],
                 scratch_bytes, queue);
  clEnqueueReadBuffer(queue, memory[1], CL_TRUE, 0, size, dst, 0, NULL, NULL);
  for (int i = 0; i < 3; i++) clReleaseMemObject(memory[i]);
  clReleaseProgram(program);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  return error;
}

#else

#ifdef __hexagon__
// The start-up code that it links wants one.
const char sl_harness_results[] = "";
#endif

static int call(int32_t rows, size_t scratch_bytes) {
  static char scratch[most_scratch_bytes + 1];
  return blur(src, stride, dst, stride, rows, width, scratch + 1, scratch_bytes);
}

#endif

static int clamped(int i, int extent) { return i < 0 ? 0 : i < extent ? i : extent - 1; }

static int expected_at(int y, int x) {
  int sum = 0;
  for (int j = -1; j <= 1; j++) {
    for (int i = -1; i <= 1; i++)
      sum += src[clamped(y + j, height) * stride + clamped(x + i, width)];
  }
  return x < width ? sum / 9 : padding;
}

/// Exits with the number of the first step that fails.
int main(void) {
  for (int i = 0; i < size; i++) {
    src[i] = (uint8_t)(i * 37 + i / 7);
    dst[i] = padding;
  }
  const size_t needed = blur_scratch_bytes(height, width);
  if (needed > most_scratch_bytes || blur_scratch_bytes(-1, width) != SIZE_MAX) return 1;
  if (call(-1, SIZE_MAX) == 0 || (needed > 0 && call(height, needed - 1) == 0)) return 2;
  if (dst[0] != padding) return 3;
  if (call(height, needed) != 0) return 4;
  for (int i = 0; i < size; i++) {
    if (dst[i] != expected_at(i / stride, i % stride)) return 5;
  }
  return 0;
}
