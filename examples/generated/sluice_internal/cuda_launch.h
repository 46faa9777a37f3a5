// Launches a kernel, and returns that launch's own error.
#ifndef SLUICE_INTERNAL_CUDA_LAUNCH_H
#define SLUICE_INTERNAL_CUDA_LAUNCH_H

template <class Kernel, class... Parameters>
static inline cudaError_t sl_launch_exactly(Kernel kernel, unsigned blocks, unsigned threads,
                                            cudaStream_t stream, Parameters... arguments) {
  void *addresses[] = {&arguments..., NULL};
  return cudaLaunchKernel(kernel, blocks, threads, addresses, 0, stream);
}

/// As kernel<<<blocks, threads, 0, stream>>>(arguments...). But that reports through the thread's
/// last error, which may hold one of the caller's that is still to be read.
template <class... Parameters, class... Arguments>
static inline cudaError_t sl_launch(void (*kernel)(Parameters...), int64_t blocks, unsigned threads,
                                    cudaStream_t stream, Arguments... arguments) {
  if (blocks == 0) return cudaSuccess;
  if (blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
  return sl_launch_exactly(kernel, (unsigned)blocks, threads, stream,
                           static_cast<Parameters>(arguments)...);
}

#endif
