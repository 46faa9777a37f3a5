// The pipelines that CUB can do, for torch_libraries.py. All the pointers are the device's.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cstdint>
#include <cub/cub.cuh>

#define TRY(call)                               \
  do {                                          \
    const cudaError_t failure = (call);         \
    if (failure != cudaSuccess) return failure; \
  } while (0)

namespace {

struct RowStart {
  int width;
  __host__ __device__ int operator()(int row) const { return row * width; }
};

/// One block of 256 threads turns the counts into the curve.
__global__ void make_curve(int *counts, int pixels) {
  using Scan = cub::BlockScan<int, 256>;
  __shared__ Scan::TempStorage storage;
  int below = counts[threadIdx.x];
  Scan(storage).InclusiveSum(below, below);
  counts[threadIdx.x] = static_cast<int>(int64_t{below} * 255 / pixels);
}

struct LookUp {
  const int *curve;
  __host__ __device__ uint8_t operator()(uint8_t value) const {
    return static_cast<uint8_t>(curve[value]);
  }
};

}  // namespace

extern "C" cudaError_t cub_cumsum(void *scratch, size_t bytes, cudaStream_t stream, const int *src,
                                  int *dst, int count) {
  return cub::DeviceScan::InclusiveSum(scratch, bytes, src, dst, count, stream);
}

extern "C" cudaError_t cub_equalize(void *scratch, size_t bytes, cudaStream_t stream,
                                    const uint8_t *src, int *counts, uint8_t *dst, int height,
                                    int width) {
  const int pixels = height * width;
  // 257 levels bound 256 bins.
  TRY(cub::DeviceHistogram::HistogramEven(scratch, bytes, src, counts, 257, 0, 256, pixels,
                                          stream));
  make_curve<<<1, 256, 0, stream>>>(counts, pixels);
  TRY(cudaGetLastError());
  return cub::DeviceTransform::Transform(src, dst, pixels, LookUp{counts}, stream);
}

extern "C" cudaError_t cub_two_reductions(void *scratch, size_t bytes, cudaStream_t stream,
                                          const uint8_t *src, int *rows, int *largest, int height,
                                          int width) {
  const auto starts =
      thrust::make_transform_iterator(thrust::counting_iterator<int>(0), RowStart{width});
  // The sum is taken in the output's type.
  TRY(cub::DeviceSegmentedReduce::Sum(scratch, bytes, src, rows, height, starts, starts + 1,
                                      stream));
  return cub::DeviceReduce::Max(scratch, bytes, rows, largest, height, stream);
}
