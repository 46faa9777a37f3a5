// Stands in for QuRT and the power manager, with Linux threads. A misuse ends the DSP's process.
#include <HAP_power.h>
#include <qurt.h>
#include <stdbool.h>

#include "hexagon_library.h"
#include "transport.h"

enum { call_exit = 93, call_exit_group = 94, call_futex = 98, call_clone = 220 };
enum { futex_wait, futex_wake };
enum { most_threads = 128, main_priority = 192 };

typedef struct {
  /// Linux clears it when the thread ends.
  int is_running;
  uintptr_t stack;
  size_t stack_bytes;
  bool holds_lock;
  bool has_locked;
} thread_record;

/// The first is the transport's own, which has no stack on record.
static thread_record threads[most_threads];
static unsigned threads_made = 1;

static void require(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "QuRT needs %s\n", what);
  linux_call(call_exit_group, EXIT_FAILURE, 0, 0, 0, 0);
}

#define ADD(counter, amount) __atomic_fetch_add(&(counter), amount, __ATOMIC_SEQ_CST)
#define LOAD(counter) __atomic_load_n(&(counter), __ATOMIC_SEQ_CST)

// Power. As on older chips, there are 8 clients, of which FastRPC is one.

typedef struct {
  void *address;
  bool wants_hvx;
  bool wants_clock;
} power_client;

static power_client clients[7];

static power_client *find_client(const void *address) {
  for (size_t i = 0; i < sizeof clients / sizeof *clients; i++) {
    if (clients[i].address == address) return &clients[i];
  }
  return NULL;
}

static int count_votes(void) {
  dsp->power_clients = dsp->hvx_votes = dsp->clock_votes = 0;
  for (size_t i = 0; i < sizeof clients / sizeof *clients; i++) {
    dsp->power_clients += clients[i].address != NULL;
    dsp->hvx_votes += clients[i].wants_hvx;
    dsp->clock_votes += clients[i].wants_clock;
  }
  return 0;
}

int HAP_power_set(void *client, HAP_power_request_t *request) {
  require(client != NULL, "a client for each vote");
  power_client *known = find_client(client);
  if (known == NULL) known = find_client(NULL);
  if (known == NULL) return -1;
  known->address = client;
  if (request->type == HAP_power_set_HVX) {
    known->wants_hvx = request->hvx.power_up;
  } else {
    known->wants_clock = request->dcvs_v2.set_dcvs_params &&
                         request->dcvs_v2.dcvs_params.target_corner == HAP_DCVS_VCORNER_NOM;
  }
  return count_votes();
}

int HAP_power_destroy(void *client) {
  power_client *known = find_client(client);
  if (known == NULL) return -1;
  memset(known, 0, sizeof *known);
  return count_votes();
}

// VTCM. There is less than a handle asks for at first.

static _Alignas(128) char vtcm[128 << 10];

void *HAP_request_VTCM(unsigned size, unsigned single_page_flag);
int HAP_release_VTCM(void *memory);

void *HAP_request_VTCM(unsigned size, unsigned single_page_flag) {
  require(single_page_flag == 1, "one page for gathers");
  if (size > sizeof vtcm || dsp->vtcm_bytes_held > 0) return NULL;
  dsp->vtcm_bytes_held = (int32_t)size;
  return vtcm;
}

int HAP_release_VTCM(void *memory) {
  require(memory == vtcm && dsp->vtcm_bytes_held > 0, "its own VTCM back");
  dsp->vtcm_bytes_held = 0;
  return 0;
}

// HVX.

int qurt_hvx_get_units(void) { return dsp->hvx_units << 8; }

int qurt_hvx_lock(qurt_hvx_mode_t mode) {
  thread_record *self = &threads[qurt_thread_get_id()];
  require(mode == QURT_HVX_MODE_128B && dsp->hvx_votes > 0, "power for 128-byte vectors");
  require(self != threads, "kernels to run on a thread with a known stack");
  require(!self->holds_lock, "one lock a thread");
  if (dsp->refuses_locks) return -1;
  require(ADD(dsp->locks_held, 1) < dsp->hvx_units, "no more locks than units");
  if (!self->has_locked) ADD(dsp->threads_that_locked, 1);
  self->holds_lock = self->has_locked = true;
  return QURT_EOK;
}

int qurt_hvx_unlock(void) {
  thread_record *self = &threads[qurt_thread_get_id()];
  require(self->holds_lock, "the thread that locked to unlock");
  self->holds_lock = false;
  ADD(dsp->locks_held, -1);
  return QURT_EOK;
}

// Semaphores. Only one thread waits on each.

void qurt_sem_init_val(qurt_sem_t *semaphore, unsigned short value) {
  semaphore->value = value;
  dsp->semaphores++;
}

void qurt_sem_destroy(qurt_sem_t *semaphore) {
  require(semaphore->value == 0, "every signal to be taken");
  dsp->semaphores--;
}

int qurt_sem_up(qurt_sem_t *semaphore) {
  ADD(semaphore->value, 1);
  return (int)linux_call(call_futex, (long)&semaphore->value, futex_wake, 1, 0, 0);
}

int qurt_sem_down(qurt_sem_t *semaphore) {
  while (LOAD(semaphore->value) == 0)
    linux_call(call_futex, (long)&semaphore->value, futex_wait, 0, 0, 0);
  return ADD(semaphore->value, -1);
}

// Threads.

void qurt_thread_attr_init(qurt_thread_attr_t *attributes) {
  memset(attributes, 0, sizeof *attributes);
}

void qurt_thread_attr_set_name(qurt_thread_attr_t *attributes, const char *name) {
  attributes->name = name;
}

void qurt_thread_attr_set_priority(qurt_thread_attr_t *attributes, unsigned short priority) {
  attributes->priority = priority;
}

void qurt_thread_attr_set_stack_addr(qurt_thread_attr_t *attributes, void *stack) {
  attributes->stack = stack;
}

void qurt_thread_attr_set_stack_size(qurt_thread_attr_t *attributes, unsigned int bytes) {
  attributes->stack_bytes = bytes;
}

/// The new thread has no frame to return to, so it calls `start` from the assembly.
static long clone_thread(thread_record *record, void (*start)(void *), void *argument) {
  enum { share_everything = 0x50F00, clear_at_end = 0x200000 };
  register long r6 __asm__("r6") = call_clone;
  register long r0 __asm__("r0") = share_everything | clear_at_end;
  register uintptr_t r1 __asm__("r1") = record->stack + record->stack_bytes;
  register long r2 __asm__("r2") = 0;
  register long r3 __asm__("r3") = (long)&record->is_running;
  register long r4 __asm__("r4") = (long)&record->is_running;
  __asm__ volatile("trap0(#1)\n p0 = cmp.eq(r0, #0)\n if (!p0) jump 1f\n r0 = %2\n callr %1\n1:"
                   : "+&r"(r0)
                   : "r"(start), "r"(argument), "r"(r6), "r"(r1), "r"(r2), "r"(r3), "r"(r4)
                   : "memory", "p0");
  return r0;
}

int qurt_thread_create(qurt_thread_t *thread, qurt_thread_attr_t *attributes, void (*start)(void *),
                       void *argument) {
  require(attributes->name != NULL && attributes->priority == main_priority,
          "a name and a priority");
  require(attributes->stack != NULL && attributes->stack_bytes > 0, "a stack");
  if (dsp->threads >= dsp->most_threads || threads_made == most_threads) return -1;
  *thread = threads_made++;
  threads[*thread] =
      (thread_record){1, (uintptr_t)attributes->stack, attributes->stack_bytes, false, false};
  require(clone_thread(&threads[*thread], start, argument) > 0, "a thread from Linux");
  dsp->threads++;
  return QURT_EOK;
}

void qurt_thread_exit(int status) { linux_call(call_exit, status, 0, 0, 0, 0); }

int qurt_thread_join(qurt_thread_t thread, int *status) {
  while (LOAD(threads[thread].is_running) != 0)
    linux_call(call_futex, (long)&threads[thread].is_running, futex_wait, 1, 0, 0);
  threads[thread].stack_bytes = 0;
  dsp->threads--;
  *status = 0;
  return QURT_EOK;
}

qurt_thread_t qurt_thread_get_id(void) {
  const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  for (qurt_thread_t id = 1; id < threads_made; id++) {
    if (here - threads[id].stack < threads[id].stack_bytes) return id;
  }
  return 0;
}

int qurt_thread_get_priority(qurt_thread_t thread) {
  (void)thread;
  return main_priority;
}
