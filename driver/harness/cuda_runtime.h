// Stands in for CUDA's header, so that a .cu file builds as C++ and runs on cuda_emulator.c.
#ifndef SLUICE_EMULATED_CUDA_RUNTIME_H
#define SLUICE_EMULATED_CUDA_RUNTIME_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidConfiguration,
  cudaErrorLaunchFailure,
  cudaErrorStreamCaptureUnsupported,
  cudaErrorStreamCaptureInvalidated
} cudaError_t;
typedef enum cudaMemcpyKind {
  cudaMemcpyHostToDevice = 1,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice
} cudaMemcpyKind;
typedef struct CUstream_st *cudaStream_t;
typedef struct {
  unsigned x, y, z;
} uint3;

extern uint3 threadIdx, blockIdx, blockDim, gridDim;

typedef struct CUgraph_st *cudaGraph_t;
typedef struct CUgraph_st *cudaGraphExec_t;
enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal,
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed
};
enum cudaStreamCaptureStatus {
  cudaStreamCaptureStatusNone,
  cudaStreamCaptureStatusActive,
  cudaStreamCaptureStatusInvalidated
};

struct cudaPitchedPtr {
  void *ptr;
  size_t pitch, xsize, ysize;
};
struct cudaExtent {
  size_t width, height, depth;
};
struct cudaMemcpy3DParms {
  struct cudaPitchedPtr srcPtr, dstPtr;
  struct cudaExtent extent;
  cudaMemcpyKind kind;
};
struct cudaPitchedPtr make_cudaPitchedPtr(void *memory, size_t pitch, size_t width, size_t rows);
struct cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth);

cudaError_t cudaMalloc(void **memory, size_t bytes);
cudaError_t cudaFree(void *memory);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t rows, cudaMemcpyKind kind, cudaStream_t stream);
cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *box, cudaStream_t stream);
cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int byte, size_t width, size_t rows,
                              cudaStream_t stream);
cudaError_t cudaStreamCreate(cudaStream_t *stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
/// One stream at a time can be captured.
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph);
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status);
cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *runnable, cudaGraph_t graph,
                                 unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
/// There are two devices, which differ only in their numbers.
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaGetLastError(void);
const char *cudaGetErrorString(cudaError_t error);

void sl_emulator_barrier(int line);
/// A barrier that gives whether any thread of the block has voted.
int sl_emulator_vote(int vote, int line);
/// Gives what the thread offers whose number differs from this one's by the bits of `distance`.
uint64_t sl_emulator_shuffle(uint64_t bits, int distance, int line);
/// Whether a kernel may be given this pointer.
int sl_emulator_owns(const void *pointer);
/// Whether an address is in a block's shared memory.
int sl_emulator_is_shared(const void *address);
/// Runs `thread(closure)` once for each thread of the grid.
cudaError_t sl_emulator_launch(const char *name, uint3 grid, uint3 block, size_t shared_bytes,
                               size_t argument_bytes, int has_host_pointer,
                               void (*thread)(const void *), const void *closure,
                               size_t closure_bytes, cudaStream_t stream);

#ifdef __cplusplus
}

#include <utility>

#define __CUDACC__
#define __global__
#define __device__
#define __host__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)
// One block runs at a time, and the emulator refills this section with garbage before each.
#define __shared__ static __attribute__((used, section("sl_shared")))
#define __syncthreads() sl_emulator_barrier(__LINE__)

#define __syncthreads_or(vote) (sl_emulator_vote(vote, __LINE__) != 0)
// Each store is seen at once.
#define __threadfence() ((void)0)
#define __shfl_xor_sync(mask, value, distance) sl_shuffle_xor<mask>(value, distance, __LINE__)

// As vectors, these are loaded and stored in one access.
using uint2 = unsigned __attribute__((vector_size(8)));
using uint4 = unsigned __attribute__((vector_size(16)));

template <unsigned mask, class Value>
Value sl_shuffle_xor(Value value, int distance, int line) {
  static_assert(mask == 0xffffffffU && sizeof value >= 4,
                "only whole warps and words are emulated");
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = sl_emulator_shuffle(bits, distance, line);
  memcpy(&value, &bits, sizeof value);
  return value;
}

struct dim3 : uint3 {
  dim3(unsigned nx = 1, unsigned ny = 1, unsigned nz = 1) : uint3{nx, ny, nz} {}
};

template <class Value>
bool sl_is_host_pointer(Value /*value*/) {
  return false;
}
template <class Element>
bool sl_is_host_pointer(Element *pointer) {
  return sl_emulator_owns(pointer) == 0;
}

/// What kernel<<<grid, block, shared_bytes, stream>>> is rewritten to.
template <class... Parameters>
auto sl_emulated_launch(const char *name, void (*kernel)(Parameters...), dim3 grid, dim3 block,
                        size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  return [=](Parameters... arguments) {
    const auto thread = [=] { kernel(arguments...); };
    const auto start = [](const void *closure) { (*static_cast<decltype(&thread)>(closure))(); };
    return sl_emulator_launch(name, grid, block, shared_bytes, (sizeof(Parameters) + ... + 0),
                              (sl_is_host_pointer(arguments) || ...), start, &thread, sizeof thread,
                              stream);
  };
}

/// Counts of accesses are reported under the name that the kernel was last given here.
inline const char *sl_kernel_name = "";
template <class Kernel>
Kernel sl_named_kernel(const char *name, Kernel kernel) {
  sl_kernel_name = name;
  return kernel;
}

template <class... Parameters, size_t... index>
cudaError_t sl_launch_from(void (*kernel)(Parameters...), dim3 grid, dim3 block, void **arguments,
                           size_t shared_bytes, cudaStream_t stream,
                           std::index_sequence<index...> /*indices*/) {
  return sl_emulated_launch(sl_kernel_name, kernel, grid, block, shared_bytes,
                            stream)(*static_cast<Parameters *>(arguments[index])...);
}

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return sl_launch_from(kernel, grid, block, arguments, shared_bytes, stream,
                        std::index_sequence_for<Parameters...>());
}

static inline int32_t min(int32_t a, int32_t b) { return a < b ? a : b; }
static inline int32_t max(int32_t a, int32_t b) { return a > b ? a : b; }
static inline uint32_t min(uint32_t a, uint32_t b) { return a < b ? a : b; }
static inline uint32_t max(uint32_t a, uint32_t b) { return a > b ? a : b; }
static inline float rsqrtf(float a) { return 1 / sqrtf(a); }
static inline double rsqrt(double a) { return 1 / sqrt(a); }
static inline int __popc(unsigned a) { return __builtin_popcount(a); }
static inline int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
static inline int __clz(int a) { return a == 0 ? 32 : __builtin_clz(static_cast<unsigned>(a)); }
static inline int __clzll(long long a) {
  return a == 0 ? 64 : __builtin_clzll(static_cast<unsigned long long>(a));
}

template <class To, class From>
To sl_same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
static inline unsigned __float_as_uint(float a) { return sl_same_bits<unsigned>(a); }
static inline float __uint_as_float(unsigned a) { return sl_same_bits<float>(a); }
static inline long long __double_as_longlong(double a) { return sl_same_bits<long long>(a); }
static inline double __longlong_as_double(long long a) { return sl_same_bits<double>(a); }

/// Keeps a result from being fused into the next operation.
template <class Real>
Real sl_rounded(Real value) {
  const volatile Real stored = value;
  return stored;
}
static inline float __fmul_rn(float a, float b) { return sl_rounded(a * b); }
static inline double __dmul_rn(double a, double b) { return sl_rounded(a * b); }
static inline float __fdiv_rn(float a, float b) { return a / b; }
static inline float __fsqrt_rn(float a) { return sqrtf(a); }

// Threads change only at barriers, so a plain update is atomic. The overloads are CUDA's, so that
// what nvcc would refuse is refused here too.
template <class Value>
Value sl_exchange(Value *address, Value value) {
  const char *last = reinterpret_cast<const char *>(address + 1) - 1;
  if (reinterpret_cast<uintptr_t>(address) % sizeof value != 0 ||
      (sl_emulator_is_shared(last) == 0 && sl_emulator_owns(last) == 0))
    __builtin_trap();
  const Value old = *address;
  *address = value;
  return old;
}
static inline int atomicAdd(int *at, int a) {
  return sl_exchange(at, static_cast<int>(static_cast<unsigned>(*at) + static_cast<unsigned>(a)));
}
static inline unsigned atomicAdd(unsigned *at, unsigned a) { return sl_exchange(at, *at + a); }
static inline unsigned long long atomicAdd(unsigned long long *at, unsigned long long a) {
  return sl_exchange(at, *at + a);
}
/// In global memory, the instruction flushes subnormal operands and results.
static inline float atomicAdd(float *at, float a) {
  const auto flushed = [at](float value) {
    return fpclassify(value) == FP_SUBNORMAL && sl_emulator_is_shared(at) == 0 ? copysignf(0, value)
                                                                               : value;
  };
  return sl_exchange(at, flushed(flushed(*at) + flushed(a)));
}
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 600
static inline double atomicAdd(double *at, double a) { return sl_exchange(at, *at + a); }
#endif
static inline unsigned atomicInc(unsigned *at, unsigned last) {
  return sl_exchange(at, *at >= last ? 0 : *at + 1);
}
static inline int atomicMin(int *at, int a) { return sl_exchange(at, min(*at, a)); }
static inline unsigned atomicMin(unsigned *at, unsigned a) { return sl_exchange(at, min(*at, a)); }
static inline int atomicMax(int *at, int a) { return sl_exchange(at, max(*at, a)); }
static inline unsigned atomicMax(unsigned *at, unsigned a) { return sl_exchange(at, max(*at, a)); }
static inline unsigned atomicCAS(unsigned *at, unsigned expected, unsigned a) {
  return sl_exchange(at, *at == expected ? a : *at);
}
static inline unsigned long long atomicCAS(unsigned long long *at, unsigned long long expected,
                                           unsigned long long a) {
  return sl_exchange(at, *at == expected ? a : *at);
}
#endif

#endif
