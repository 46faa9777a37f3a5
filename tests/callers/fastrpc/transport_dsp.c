// The DSP's end of the stand-in transport. It links with the Hexagon harness of `sluice run`.
#include <AEEStdErr.h>

#include "hexagon_library.h"
#include "sluice_harness.h"
#include "transport.h"

enum { call_read = 63, call_exit_group = 94, call_munmap = 215, call_mmap = 222 };

const char sl_harness_results[] = "";
dsp_state *dsp;

long linux_call(long number, long a, long b, long c, long d, long e) {
  register long r6 __asm__("r6") = number;
  register long r0 __asm__("r0") = a;
  register long r1 __asm__("r1") = b;
  register long r2 __asm__("r2") = c;
  register long r3 __asm__("r3") = d;
  register long r4 __asm__("r4") = e;
  register long r5 __asm__("r5") = 0;
  __asm__ volatile("trap0(#1)"
                   : "+r"(r0)
                   : "r"(r6), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5)
                   : "memory");
  return r0;
}

// The linker's --wrap sends allocations here.

void *__real_malloc(size_t bytes);
void __real_free(void *memory);

void *__wrap_malloc(size_t bytes) {
  dsp->allocations++;
  dsp->live_allocations++;
  return __real_malloc(bytes);
}

void __wrap_free(void *memory) {
  dsp->live_allocations -= memory != NULL;
  __real_free(memory);
}

// For a build with -DSL_RPC_SETUP.

sl_status sl_rpc_set_up(sl_context *ctx) {
  if (ctx->extension == NULL || dsp->refuses_set_up) return SL_ERROR_NO_DEVICE;
  dsp->set_ups++;
  return SL_OK;
}

void sl_rpc_tear_down(sl_context *ctx) { dsp->set_ups -= ctx->extension != NULL; }

static char *map_file(long bytes) {
  enum { read_and_write = 3, shared = 1 };
  return (char *)linux_call(call_mmap, 0, bytes, read_and_write, shared, shared_file);
}

static int invoke(board *shared, char *file) {
  static remote_arg arguments[most_buffers];
  const skeleton *found = skeletons;
  while (found->uri != NULL && strcmp(found->uri, shared->uri) != 0) found++;
  if (found->uri == NULL) return (int)AEE_EUNABLETOLOAD;
  const uint32_t scalars = shared->scalars;
  if (REMOTE_SCALARS_METHOD(scalars) == open_method) {
    uint32_t length = strlen(shared->uri) + 1;
    remote_arg opening[] = {{{&length, sizeof length}}, {{shared->uri, length}}, {{NULL, 0}}};
    const int error = found->invoke(0, scalars, opening);
    shared->handle = opening[2].h64;
    return error;
  }
  arguments[0].h64 = shared->handle;
  for (uint32_t i = 0; i < REMOTE_SCALARS_INBUFS(scalars) + REMOTE_SCALARS_OUTBUFS(scalars); i++) {
    arguments[i].buf.pv = shared->buffers[i].length == 0 ? NULL : file + shared->buffers[i].offset;
    arguments[i].buf.nLen = shared->buffers[i].length;
  }
  return found->invoke(shared->handle, scalars, arguments);
}

int main(void) {
  board *shared = (board *)map_file(board_bytes);
  dsp = &shared->dsp;
  char *file = map_file(file_bytes);
  for (char turn = 0; linux_call(call_read, 0, (long)&turn, 1, 0, 0) == 1;) {
    // No call sees memory at the address that the last one did.
    char *moved = map_file(file_bytes);
    linux_call(call_munmap, (long)file, file_bytes, 0, 0, 0);
    file = moved;
    shared->result = invoke(shared, file);
    sl_harness_print(1, &turn, 1);
  }
  return (int)linux_call(call_exit_group, 0, 0, 0, 0, 0);
}
