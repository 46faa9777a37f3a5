// The CPU's end of the stand-in transport.
#include <AEEStdErr.h>
#include <rpcmem.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "transport.h"

enum { page = 4096, most_blocks = 64, most_handles = 64, garbage = 0xCD };

transport_counts transport;

static char *file;
static size_t file_used = board_bytes;
static int file_descriptor;
static int to_dsp[2];
static int from_dsp[2];
static pid_t dsp_process;

static struct {
  char *memory;
  size_t bytes;
  bool is_rpcmem;
} blocks[most_blocks];

static struct {
  char uri[256];
  remote_handle64 on_dsp;
} handles[most_handles];

static void require(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "the stand-in transport needs %s\n", what);
  abort();
}

dsp_state *start_dsp(char **command) {
  file_descriptor = memfd_create("shared", 0);
  require(file_descriptor >= 0 && ftruncate(file_descriptor, file_bytes) == 0, "a file");
  file = mmap(NULL, file_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_descriptor, 0);
  require(file != MAP_FAILED && pipe(to_dsp) == 0 && pipe(from_dsp) == 0, "a mapping and pipes");
  dsp_process = fork();
  require(dsp_process >= 0, "a process");
  if (dsp_process == 0) {
    dup2(to_dsp[0], 0);
    dup2(from_dsp[1], 1);
    dup2(file_descriptor, shared_file);
    close(to_dsp[1]);
    execv(command[0], command);
    _exit(EXIT_FAILURE);
  }
  close(to_dsp[0]);
  close(from_dsp[1]);
  signal(SIGPIPE, SIG_IGN);
  dsp_state *state = &((board *)file)->dsp;
  state->hvx_units = 4;
  state->most_threads = 16;
  return state;
}

void stop_dsp(void) {
  close(to_dsp[1]);
  to_dsp[1] = -1;
  waitpid(dsp_process, NULL, 0);
}

// Memory.

static char *take_from_file(size_t bytes) {
  if (bytes > file_bytes - file_used) return NULL;
  char *memory = file + file_used;
  file_used += (bytes + page - 1) / page * page;
  return memset(memory, garbage, bytes);
}

void *map_ion(size_t bytes, int *fd) {
  *fd = file_descriptor;
  return take_from_file(bytes);
}

static int block_at(const void *memory) {
  for (int i = 0; i < transport.registered; i++) {
    if (blocks[i].memory == memory) return i;
  }
  return -1;
}

void remote_register_buf(void *memory, int bytes, int fd) {
  const int known = block_at(memory);
  if (fd == -1) {
    require(known >= 0 && blocks[known].bytes == (size_t)bytes, "memory that is registered");
    blocks[known] = blocks[--transport.registered];
    return;
  }
  require(known < 0 && fd == file_descriptor && transport.registered < most_blocks, "new memory");
  blocks[transport.registered].memory = memory;
  blocks[transport.registered].bytes = (size_t)bytes;
  blocks[transport.registered++].is_rpcmem = false;
}

void *rpcmem_alloc(int heap, uint32_t flags, int bytes) {
  require(heap == RPCMEM_HEAP_ID_SYSTEM && flags == RPCMEM_DEFAULT_FLAGS && bytes > 0, "a size");
  char *memory = take_from_file((size_t)bytes);
  if (memory == NULL) return NULL;
  remote_register_buf(memory, bytes, file_descriptor);
  blocks[block_at(memory)].is_rpcmem = true;
  return memory;
}

int rpcmem_to_fd(void *memory) {
  const int block = block_at(memory);
  return block >= 0 && blocks[block].is_rpcmem ? file_descriptor : -1;
}

void rpcmem_free(void *memory) {
  require(rpcmem_to_fd(memory) >= 0, "rpcmem");
  remote_register_buf(memory, (int)blocks[block_at(memory)].bytes, -1);
}

static bool is_registered(const remote_arg *argument) {
  for (int i = 0; i < transport.registered; i++) {
    const uintptr_t offset = (uintptr_t)argument->buf.pv - (uintptr_t)blocks[i].memory;
    if (offset >= blocks[i].bytes) continue;
    require(argument->buf.nLen <= blocks[i].bytes - offset, "a buffer within its block");
    return true;
  }
  return false;
}

// Calls.

static int pass_turn(remote_handle64 handle, uint32_t scalars) {
  board *shared = (board *)file;
  memcpy(shared->uri, handles[handle].uri, sizeof shared->uri);
  shared->handle = handles[handle].on_dsp;
  shared->scalars = scalars;
  char turn = 0;
  if (write(to_dsp[1], &turn, 1) != 1 || read(from_dsp[0], &turn, 1) != 1) return AEE_ECONNRESET;
  handles[handle].on_dsp = shared->handle;
  return shared->result;
}

int remote_handle64_open(const char *uri, remote_handle64 *handle) {
  const int next = transport.opens;
  require(next < most_handles && strstr(uri, "&_dom=cdsp") != NULL, "a URI on the compute DSP");
  snprintf(handles[next].uri, sizeof handles[next].uri, "%.*s", (int)(strstr(uri, "&_dom") - uri),
           uri);
  const int error =
      pass_turn((remote_handle64)next, REMOTE_SCALARS_MAKEX(0, open_method, 2, 0, 0, 1));
  if (error == 0) *handle = (remote_handle64)transport.opens++;
  return error;
}

int remote_handle64_close(remote_handle64 handle) {
  transport.closes++;
  return pass_turn(handle, REMOTE_SCALARS_MAKEX(0, close_method, 0, 0, 1, 0));
}

/// An output that is copied starts as garbage, and all of it comes back.
int remote_handle64_invoke(remote_handle64 handle, uint32_t scalars, remote_arg *arguments) {
  board *shared = (board *)file;
  const size_t used_before = file_used;
  const uint32_t inputs = REMOTE_SCALARS_INBUFS(scalars);
  const uint32_t count = inputs + REMOTE_SCALARS_OUTBUFS(scalars);
  for (uint32_t i = 0; i < count; i++) {
    const size_t length = arguments[i].buf.nLen;
    char *memory = length == 0 ? file : arguments[i].buf.pv;
    if (length > 0 && !is_registered(&arguments[i])) {
      memory = take_from_file(length);
      require(memory != NULL, "a larger file");
      if (i < inputs) memcpy(memory, arguments[i].buf.pv, length);
      if (length > transport.longest_copy) transport.longest_copy = length;
    }
    shared->buffers[i].offset = (uint32_t)(memory - file);
    shared->buffers[i].length = (uint32_t)length;
  }
  transport.calls++;
  const int error = pass_turn(handle, scalars);
  for (uint32_t i = inputs; error == 0 && i < count; i++) {
    if (shared->buffers[i].offset >= used_before)
      memcpy(arguments[i].buf.pv, file + shared->buffers[i].offset, arguments[i].buf.nLen);
  }
  file_used = used_before;
  return error;
}
