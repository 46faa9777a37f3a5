// Runs CUDA kernels on one CPU thread, in ways that expose what a GPU would only sometimes punish:
//  - device memory starts as garbage, faults outside kernels and copies, and ends at a guard page;
//  - each thread is a fiber, and runs to its next barrier before another starts;
//  - a shuffle waits only for its own warp;
//  - blocks, warps, and the threads of a warp run in an order that depends on the seed;
//  - shared memory is garbage when a block starts;
//  - as with pinned memory, the source of an upload must stay as it is until the next wait, and a
//    download arrives only then.
#include <setjmp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "cuda_counter.h"
#include "cuda_runtime.h"

#ifndef SL_EMULATOR_SEED
#define SL_EMULATOR_SEED 1
#endif

enum {
  most_threads = 1024,
  warp_threads = 32,
  most_block_depth = 64,
  most_grid_height = 65535,
  most_shared_bytes = 48 * 1024,
  most_argument_bytes = 4096,
  alignment = 256,
  stack_bytes = 256 * 1024,
  slack_byte = 0x5C
};

uint3 threadIdx, blockIdx, blockDim, gridDim;
extern char __start_sl_shared[] __attribute__((weak));
extern char __stop_sl_shared[] __attribute__((weak));

// Errors.

static cudaError_t last_error;
static cudaError_t sticky_error;
static const char *last_message = "no error";

static cudaError_t fail(cudaError_t error, const char *message) {
  if (sticky_error == cudaSuccess) last_message = message;
  if (error == cudaErrorLaunchFailure) sticky_error = error;
  return last_error = error;
}

cudaError_t cudaGetLastError(void) {
  const cudaError_t error = last_error;
  last_error = sticky_error;
  return error;
}

const char *cudaGetErrorString(cudaError_t error) {
  return error == cudaSuccess ? "no error" : last_message;
}

// Devices.

static int current_device;

cudaError_t cudaSetDevice(int device) {
  if (device != 0 && device != 1) return fail(cudaErrorInvalidValue, "there is no such device");
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
  *device = current_device;
  return cudaSuccess;
}

// Capture. What a captured stream is given is noted, and done at each launch of the graph.

typedef struct node {
  struct node *next;
  void (*run)(const void *);
  max_align_t arguments[];
} node;

struct CUgraph_st {
  node *first;
  node **end;
  int owners;
};

static cudaGraph_t capture;
static cudaStream_t captured_stream;
static bool is_capture_spoiled;
static enum cudaStreamCaptureMode capture_mode, thread_mode;

static bool is_captured(cudaStream_t stream) {
  return capture != NULL && stream == captured_stream;
}

static cudaError_t spoil_capture(const char *message) {
  is_capture_spoiled = true;
  return fail(cudaErrorStreamCaptureUnsupported, message);
}

static bool forbids_allocation(void) {
  return capture != NULL && capture_mode != cudaStreamCaptureModeRelaxed &&
         thread_mode != cudaStreamCaptureModeRelaxed;
}

/// Returns the room for what `run` is to be given.
static void *record(void (*run)(const void *), size_t bytes) {
  node *fresh = malloc(sizeof *fresh + bytes);
  if (fresh == NULL) abort();
  *fresh = (node){NULL, run};
  *capture->end = fresh;
  capture->end = &fresh->next;
  return fresh->arguments;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
  if (capture != NULL || stream == NULL)
    return fail(cudaErrorStreamCaptureUnsupported, "that stream cannot be captured");
  capture = malloc(sizeof *capture);
  if (capture == NULL) abort();
  *capture = (struct CUgraph_st){NULL, &capture->first, 1};
  captured_stream = stream;
  capture_mode = mode;
  is_capture_spoiled = false;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  if (--graph->owners > 0) return cudaSuccess;
  while (graph->first != NULL) {
    node *each = graph->first;
    graph->first = each->next;
    free(each);
  }
  free(graph);
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
  if (!is_captured(stream)) return fail(cudaErrorInvalidValue, "that stream is not being captured");
  *graph = is_capture_spoiled ? NULL : capture;
  if (is_capture_spoiled) cudaGraphDestroy(capture);
  capture = NULL;
  return is_capture_spoiled ? fail(cudaErrorStreamCaptureInvalidated, "the capture was spoiled")
                            : cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
  *status = !is_captured(stream) ? cudaStreamCaptureStatusNone
            : is_capture_spoiled ? cudaStreamCaptureStatusInvalidated
                                 : cudaStreamCaptureStatusActive;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
  const enum cudaStreamCaptureMode old = thread_mode;
  thread_mode = *mode;
  *mode = old;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *runnable, cudaGraph_t graph,
                                 unsigned long long flags) {
  (void)flags;
  graph->owners++;
  *runnable = graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) { return cudaGraphDestroy(runnable); }

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream) {
  (void)stream;
  for (const node *each = runnable->first; each != NULL; each = each->next)
    each->run(each->arguments);
  return sticky_error;
}

// Randomness.

static uint64_t next_random(void) {
  static uint64_t state = SL_EMULATOR_SEED;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state >> 32;
}

static void fill_with_garbage(char *memory, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) memory[i] = (char)next_random();
}

static void shuffle(size_t *order, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const size_t other = next_random() % (i + 1);
    order[i] = i;
    order[i] = order[other];
    order[other] = i;
  }
}

// Copies to or from the host that have not been waited for.

typedef struct transfer {
  struct transfer *next;
  /// Null in an upload.
  char *to;
  const char *from;
  size_t host_pitch, width, rows;
  char sent[];
} transfer;

static transfer *transfers;

static void begin_transfer(transfer head, size_t from_pitch) {
  transfer *fresh = malloc(sizeof head + head.width * head.rows);
  if (fresh == NULL) abort();
  *fresh = head;
  for (size_t row = 0; row < head.rows; row++)
    memcpy(fresh->sent + row * head.width, head.from + row * from_pitch, head.width);
  transfers = fresh;
}

static void finish_transfers(void) {
  while (transfers != NULL) {
    transfer *each = transfers;
    for (size_t row = 0; row < each->rows; row++) {
      const char *sent = each->sent + row * each->width;
      if (each->to != NULL) {
        memcpy(each->to + row * each->host_pitch, sent, each->width);
      } else if (memcmp(sent, each->from + row * each->host_pitch, each->width) != 0) {
        fail(cudaErrorLaunchFailure, "host memory changed while an upload was reading it");
      }
    }
    transfers = each->next;
    free(each);
  }
}

// Memory.

typedef struct allocation {
  struct allocation *next;
  /// The pages between the two guard pages.
  char *pages;
  size_t page_bytes;
  char *data;
  size_t bytes;
} allocation;

static allocation *allocations;

static void allow_access(bool is_allowed) {
  for (const allocation *each = allocations; each != NULL; each = each->next)
    mprotect(each->pages, each->page_bytes, is_allowed ? PROT_READ | PROT_WRITE : PROT_NONE);
}

static bool is_device_range(const char *start, size_t bytes) {
  for (const allocation *each = allocations; each != NULL; each = each->next) {
    if ((uintptr_t)start >= (uintptr_t)each->data &&
        (uintptr_t)start + bytes <= (uintptr_t)each->data + each->bytes)
      return true;
  }
  return false;
}

int sl_emulator_owns(const void *pointer) { return pointer == NULL || is_device_range(pointer, 1); }

cudaError_t cudaMalloc(void **memory, size_t bytes) {
  *memory = NULL;
  if (forbids_allocation()) return spoil_capture("memory was allocated during a capture");
  if (bytes == 0) return cudaSuccess;
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const size_t page_bytes = (bytes + page - 1) / page * page;
  char *mapped = mmap(NULL, page_bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  allocation *fresh = malloc(sizeof *fresh);
  if (mapped == MAP_FAILED || fresh == NULL ||
      mprotect(mapped + page, page_bytes, PROT_WRITE) != 0) {
    free(fresh);
    return fail(cudaErrorMemoryAllocation, "out of memory");
  }
  *fresh = (allocation){allocations, mapped + page, page_bytes,
                        mapped + page + (page_bytes - bytes) / alignment * alignment, bytes};
  allocations = fresh;
  memset(fresh->pages, slack_byte, page_bytes);
  fill_with_garbage(fresh->data, bytes);
  allow_access(false);
  *memory = fresh->data;
  return cudaSuccess;
}

cudaError_t cudaFree(void *memory) {
  if (forbids_allocation()) return spoil_capture("memory was freed during a capture");
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  for (allocation **link = &allocations; *link != NULL; link = &(*link)->next) {
    allocation *found = *link;
    if (found->data != memory) continue;
    munmap(found->pages - page, found->page_bytes + 2 * page);
    *link = found->next;
    free(found);
    return cudaSuccess;
  }
  return memory == NULL ? cudaSuccess : fail(cudaErrorInvalidValue, "that is not an allocation");
}

static bool is_slack_intact(void) {
  for (const allocation *each = allocations; each != NULL; each = each->next) {
    for (const char *byte = each->pages; byte < each->pages + each->page_bytes; byte++) {
      if (byte == each->data) byte += each->bytes;
      if (byte < each->pages + each->page_bytes && *byte != slack_byte) return false;
    }
  }
  return true;
}

/// A copy within the device, or with no source a fill.
typedef struct {
  void *to;
  const void *from;
  size_t to_pitch, from_pitch, width, rows;
  int byte;
} recorded_copy;

static void run_recorded_copy(const void *arguments) {
  const recorded_copy *copy = arguments;
  const cudaError_t error =
      copy->from == NULL
          ? cudaMemset2DAsync(copy->to, copy->to_pitch, copy->byte, copy->width, copy->rows, NULL)
          : cudaMemcpy2DAsync(copy->to, copy->to_pitch, copy->from, copy->from_pitch, copy->width,
                              copy->rows, cudaMemcpyDeviceToDevice, NULL);
  if (error != cudaSuccess) fail(cudaErrorLaunchFailure, last_message);
}

static cudaError_t record_copy(recorded_copy copy) {
  *(recorded_copy *)record(run_recorded_copy, sizeof copy) = copy;
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t rows, cudaMemcpyKind kind, cudaStream_t stream) {
  if (sticky_error != cudaSuccess || width == 0 || rows == 0) return sticky_error;
  if (is_captured(stream) && kind != cudaMemcpyDeviceToDevice)
    return spoil_capture("a captured copy has pageable memory at one end");
  if (is_captured(stream))
    return record_copy((recorded_copy){to, from, to_pitch, from_pitch, width, rows, 0});
  if (width > to_pitch || width > from_pitch || (rows > 1 && (to_pitch | from_pitch) > INT32_MAX))
    return fail(cudaErrorInvalidValue, "a pitch is out of range");
  if (is_device_range(to, (rows - 1) * to_pitch + width) == (kind == cudaMemcpyDeviceToHost) ||
      is_device_range(from, (rows - 1) * from_pitch + width) == (kind == cudaMemcpyHostToDevice)) {
    return fail(cudaErrorInvalidValue, "a copy goes the wrong way, or past an allocation");
  }
  if (kind == cudaMemcpyDeviceToDevice &&
      (uintptr_t)to < (uintptr_t)from + (rows - 1) * from_pitch + width &&
      (uintptr_t)from < (uintptr_t)to + (rows - 1) * to_pitch + width)
    return fail(cudaErrorInvalidValue, "the two ends of a copy overlap");
  // The stream orders a download with the copies around it, which may use the same host memory.
  if (kind == cudaMemcpyDeviceToHost || (transfers != NULL && transfers->to != NULL))
    finish_transfers();
  if (kind == cudaMemcpyHostToDevice)
    begin_transfer((transfer){transfers, NULL, from, from_pitch, width, rows}, from_pitch);
  allow_access(true);
  if (kind == cudaMemcpyDeviceToHost) {
    begin_transfer((transfer){transfers, to, from, to_pitch, width, rows}, from_pitch);
  } else {
    for (size_t row = 0; row < rows; row++)
      memcpy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width);
  }
  allow_access(false);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

struct cudaPitchedPtr make_cudaPitchedPtr(void *memory, size_t pitch, size_t width, size_t rows) {
  return (struct cudaPitchedPtr){memory, pitch, width, rows};
}

struct cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) {
  return (struct cudaExtent){width, height, depth};
}

cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *box, cudaStream_t stream) {
  const struct cudaPitchedPtr to = box->dstPtr;
  const struct cudaPitchedPtr from = box->srcPtr;
  if (box->extent.height > to.ysize || box->extent.height > from.ysize)
    return fail(cudaErrorInvalidValue, "a copy's planes overlap");
  cudaError_t error = cudaSuccess;
  for (size_t plane = 0; plane < box->extent.depth && error == cudaSuccess; plane++)
    error = cudaMemcpy2DAsync((char *)to.ptr + plane * to.ysize * to.pitch, to.pitch,
                              (const char *)from.ptr + plane * from.ysize * from.pitch, from.pitch,
                              box->extent.width, box->extent.height, box->kind, stream);
  return error;
}

cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int byte, size_t width, size_t rows,
                              cudaStream_t stream) {
  if (sticky_error != cudaSuccess || width == 0 || rows == 0) return sticky_error;
  if (is_captured(stream))
    return record_copy((recorded_copy){to, NULL, pitch, 0, width, rows, byte});
  if (width > pitch || !is_device_range(to, (rows - 1) * pitch + width))
    return fail(cudaErrorInvalidValue, "a fill goes past an allocation");
  allow_access(true);
  for (size_t row = 0; row < rows; row++) memset((char *)to + row * pitch, byte, width);
  allow_access(false);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(to, bytes, byte, bytes, 1, stream);
}

// Streams. Work on the device is done as soon as it is enqueued.

cudaError_t cudaStreamCreate(cudaStream_t *stream) {
  *stream = malloc(1);
  return *stream == NULL ? fail(cudaErrorMemoryAllocation, "out of memory") : cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  free(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (is_captured(stream)) return spoil_capture("a captured stream was waited for");
  finish_transfers();
  return sticky_error;
}

// Threads.

typedef struct {
  jmp_buf resume;
  bool exists;
  /// The line of the barrier that it waits at, minus that of a shuffle, or 0 once it has returned.
  int barrier;
  /// What it offers in its latest two shuffles, since others may still be reading the one before.
  uint64_t offers[2];
  unsigned shuffles;
} fiber;

static fiber fibers[most_threads];
static fiber *current;
static jmp_buf scheduler;
static void (*thread_body)(const void *);
static const void *thread_closure;

// _longjmp switches stacks without the system call that swapcontext makes.
void sl_emulator_barrier(int line) {
  current->barrier = line;
  if (_setjmp(current->resume) == 0) _longjmp(scheduler, 1);
}

int sl_emulator_vote(int vote, int line) {
  static int votes;
  votes += vote != 0;
  sl_emulator_barrier(line);
  const int result = votes;
  sl_emulator_barrier(line);
  votes = 0;
  sl_emulator_barrier(line);
  return result;
}

uint64_t sl_emulator_shuffle(uint64_t bits, int distance, int line) {
  const unsigned turn = current->shuffles++ % 2;
  current->offers[turn] = bits;
  sl_emulator_barrier(-line);
  return fibers[(current - fibers) ^ (distance % warp_threads)].offers[turn];
}

unsigned sl_emulator_lane(void) { return (unsigned)(current - fibers) % warp_threads; }

int sl_emulator_is_shared(const void *address) {
  return (uintptr_t)address >= (uintptr_t)__start_sl_shared &&
         (uintptr_t)address < (uintptr_t)__stop_sl_shared;
}

sl_emulator_space sl_emulator_space_of(const void *address) {
  if (current == NULL) return SL_OTHER_MEMORY;
  if (sl_emulator_is_shared(address)) return SL_SHARED_MEMORY;
  return is_device_range(address, 1) ? SL_GLOBAL_MEMORY : SL_OTHER_MEMORY;
}

static void fiber_main(void) {
  for (;;) {
    thread_body(thread_closure);
    sl_emulator_barrier(0);
  }
}

static void run_to_next_barrier(fiber *next) {
  static char stacks[most_threads][stack_bytes];
  current = next;
  if (_setjmp(scheduler) != 0) return;
  if (current->exists) _longjmp(current->resume, 1);
  current->exists = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[current - fibers];
  context.uc_stack.ss_size = stack_bytes;
  context.uc_link = NULL;
  makecontext(&context, fiber_main, 0);
  setcontext(&context);
}

static size_t volume(uint3 shape) { return (size_t)shape.x * shape.y * shape.z; }

static uint3 position_in(uint3 shape, size_t index) {
  return (uint3){(unsigned)(index % shape.x), (unsigned)(index / shape.x % shape.y),
                 (unsigned)(index / shape.x / shape.y)};
}

/// Runs a warp to its next barrier. Returns false if its threads did not all meet there.
static bool run_warp(fiber *warp, size_t threads) {
  size_t order[warp_threads];
  for (size_t i = 0; i < threads; i++) warp[i].shuffles = 0;
  do {
    shuffle(order, threads);
    for (size_t i = 0; i < threads; i++) {
      threadIdx = position_in(blockDim, (size_t)(warp - fibers) + order[i]);
      run_to_next_barrier(&warp[order[i]]);
      if (warp[order[i]].barrier != warp[order[0]].barrier) return false;
    }
    if (sl_counter_end_warp != NULL) sl_counter_end_warp();
  } while (warp->barrier < 0 && threads == warp_threads);
  return warp->barrier >= 0;
}

/// Returns false if the threads did not all meet at each barrier and shuffle.
static bool run_block(void) {
  const size_t threads = volume(blockDim);
  const size_t warps = (threads + warp_threads - 1) / warp_threads;
  size_t order[most_threads / warp_threads];
  fill_with_garbage(__start_sl_shared,
                    (size_t)((uintptr_t)__stop_sl_shared - (uintptr_t)__start_sl_shared));
  do {
    shuffle(order, warps);
    for (size_t i = 0; i < warps; i++) {
      const size_t first = order[i] * warp_threads;
      if (!run_warp(&fibers[first],
                    threads - first < warp_threads ? threads - first : warp_threads) ||
          fibers[first].barrier != fibers[order[0] * warp_threads].barrier)
        return false;
    }
  } while (fibers[0].barrier != 0);
  return true;
}

static const char *broken_limit(uint3 grid, uint3 block, size_t shared_bytes,
                                size_t argument_bytes) {
  if (volume(grid) == 0 || grid.x > INT32_MAX || grid.y > most_grid_height ||
      grid.z > most_grid_height)
    return "the grid is empty or too large";
  if (volume(block) == 0 || volume(block) > most_threads || block.z > most_block_depth)
    return "a block is empty or has too many threads";
  if (shared_bytes > most_shared_bytes) return "a block asks for too much shared memory";
  return argument_bytes > most_argument_bytes ? "the kernel's arguments are too large" : NULL;
}

typedef struct {
  const char *name;
  uint3 grid, block;
  void (*thread)(const void *);
  max_align_t closure[];
} recorded_launch;

static void run_recorded_launch(const void *arguments) {
  const recorded_launch *launch = arguments;
  sl_emulator_launch(launch->name, launch->grid, launch->block, 0, 0, 0, launch->thread,
                     launch->closure, 0, NULL);
}

cudaError_t sl_emulator_launch(const char *name, uint3 grid, uint3 block, size_t shared_bytes,
                               size_t argument_bytes, int has_host_pointer,
                               void (*thread)(const void *), const void *closure,
                               size_t closure_bytes, cudaStream_t stream) {
  const char *limit = broken_limit(grid, block, shared_bytes, argument_bytes);
  if (limit != NULL) return fail(cudaErrorInvalidConfiguration, limit);
  if (has_host_pointer) fail(cudaErrorLaunchFailure, "a kernel was given a pointer to host memory");
  if (sticky_error != cudaSuccess) return sticky_error;
  if (is_captured(stream)) {
    recorded_launch *launch = record(run_recorded_launch, sizeof *launch + closure_bytes);
    *launch = (recorded_launch){name, grid, block, thread};
    memcpy(launch->closure, closure, closure_bytes);
    return cudaSuccess;
  }
  size_t *order = malloc(volume(grid) * sizeof *order);
  if (order == NULL) abort();
  gridDim = grid;
  blockDim = block;
  thread_body = thread;
  thread_closure = closure;
  shuffle(order, volume(grid));
  allow_access(true);
  for (size_t i = 0; i < volume(grid) && sticky_error == cudaSuccess; i++) {
    blockIdx = position_in(grid, order[i]);
    if (!run_block()) fail(cudaErrorLaunchFailure, "some threads of a block missed a barrier");
  }
  current = NULL;
  if (sl_counter_end_launch != NULL) sl_counter_end_launch(name, volume(grid));
  if (!is_slack_intact()) fail(cudaErrorLaunchFailure, "a kernel wrote outside an allocation");
  allow_access(false);
  free(order);
  // As on a GPU, a kernel's own fault shows only in a later call.
  return cudaSuccess;
}
