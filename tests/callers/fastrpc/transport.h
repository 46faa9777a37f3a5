// A stand-in for FastRPC. The CPU is this machine, the DSP is a process under qemu-hexagon, and the
// memory that they can share is one file. Like FastRPC, it copies buffers that lie elsewhere.
#ifndef STAND_IN_TRANSPORT_H
#define STAND_IN_TRANSPORT_H

#include <remote.h>

enum { file_bytes = 32 << 20, board_bytes = 1 << 16, most_buffers = 510 };
/// The DSP's descriptor for the file. A byte on its standard input or output passes the turn.
enum { shared_file = 100 };
enum { open_method, close_method };

/// What a test sets, and what it can see, of the DSP.
typedef struct {
  int32_t hvx_units;
  int32_t most_threads;
  int32_t refuses_locks;
  int32_t refuses_set_up;

  int32_t threads;
  int32_t threads_that_locked;
  int32_t locks_held;
  int32_t semaphores;
  int32_t power_clients;
  int32_t hvx_votes;
  int32_t clock_votes;
  int32_t set_ups;
  int32_t vtcm_bytes_held;

  int32_t allocations;
  int32_t live_allocations;
} dsp_state;

/// The start of the file.
typedef struct {
  remote_handle64 handle;
  uint32_t scalars;
  int32_t result;
  char uri[256];
  struct {
    uint32_t offset;
    uint32_t length;
  } buffers[most_buffers];
  dsp_state dsp;
} board;

// ---- On the CPU. ----

typedef struct {
  int opens;
  int closes;
  int calls;
  /// The most bytes of one buffer that had to be copied.
  size_t longest_copy;
  /// Blocks of rpcmem and other registered memory.
  int registered;
} transport_counts;

extern transport_counts transport;

/// `command` runs the DSP's program.
dsp_state *start_dsp(char **command);
void stop_dsp(void);
/// Memory that FastRPC could share, but does not know of yet.
void *map_ion(size_t bytes, int *fd);

// ---- On the DSP. ----

typedef struct {
  const char *uri;
  int (*invoke)(remote_handle64 handle, uint32_t scalars, remote_arg *arguments);
} skeleton;

/// The test writes this list, which ends with a null URI.
extern const skeleton skeletons[];
extern dsp_state *dsp;

long linux_call(long number, long a, long b, long c, long d, long e);

#endif
