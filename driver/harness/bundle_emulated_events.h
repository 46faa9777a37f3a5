// CUDA's events for the emulator, which does its work as soon as that is enqueued.
#ifndef SLUICE_BUNDLE_EMULATED_EVENTS_H
#define SLUICE_BUNDLE_EMULATED_EVENTS_H

#include <cuda_runtime.h>

#include <chrono>

using cudaEvent_t = std::chrono::steady_clock::time_point *;

inline cudaError_t cudaEventCreate(cudaEvent_t *event) {
  *event = new std::chrono::steady_clock::time_point;
  return cudaSuccess;
}

inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t /*stream*/) {
  *event = std::chrono::steady_clock::now();
  return cudaSuccess;
}

inline cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t stop) {
  *ms = std::chrono::duration<float, std::milli>(*stop - *start).count();
  return cudaSuccess;
}

inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

#endif
