// Goes before a generated .cu file, so that bundle_timer.cu sees each of its launches.
#ifndef SLUICE_BUNDLE_TIMED_LAUNCH_H
#define SLUICE_BUNDLE_TIMED_LAUNCH_H

#include <cuda_runtime.h>

/// It lives for as long as one launch's expression.
struct sl_timed_launch {
  sl_timed_launch();
  ~sl_timed_launch();
};

extern const char *sl_timed_kernel_name;

/// bundle_builds.py puts this around each launch's kernel.
template <class Kernel>
Kernel sl_timed_kernel(const char *name, Kernel kernel) {
  sl_timed_kernel_name = name;
  return kernel;
}

#define cudaLaunchKernel(...) (sl_timed_launch(), cudaLaunchKernel(__VA_ARGS__))

#endif
