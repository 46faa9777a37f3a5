// All that the DSP's end of FastRPC asks of QuRT and the Hexagon SDK: power, VTCM, locks on HVX,
// and a thread for each of its units.
#ifndef SLUICE_RPC_QURT_H
#define SLUICE_RPC_QURT_H

#include <HAP_power.h>
#include <qurt.h>

#include "sluice_hvx.h"

/// The stack of each thread that runs pipelines, host calls included.
#ifndef SL_RPC_STACK_BYTES
#define SL_RPC_STACK_BYTES 65536
#endif

/// The most VTCM that a handle takes. Generated code sets it if a kernel gathers.
#ifndef SL_RPC_VTCM_BYTES
#define SL_RPC_VTCM_BYTES 0
#endif

// A DSP that has no VTCM has neither of these.
__attribute__((weak)) void *HAP_request_VTCM(unsigned size, unsigned single_page_flag);
__attribute__((weak)) int HAP_release_VTCM(void *memory);

/// Makes do with less, or with none. vgather cannot cross from one page to another.
static inline void *sl_qurt_take_vtcm(size_t *bytes) {
  enum { least_bytes = 32768, in_one_page = 1 };
  if (HAP_request_VTCM == NULL) return NULL;
  for (*bytes = SL_RPC_VTCM_BYTES; *bytes >= least_bytes; *bytes /= 2) {
    void *memory = HAP_request_VTCM(*bytes, in_one_page);
    if (memory != NULL) return memory;
  }
  return NULL;
}

typedef void sl_qurt_work(void *job, int32_t worker);

typedef struct {
  int32_t worker;
  qurt_thread_t id;
  void *stack;
  qurt_sem_t has_work;
  qurt_sem_t is_done;
  /// NULL tells the thread to end.
  sl_qurt_work *work;
  void *job;
} sl_qurt_thread;

typedef struct {
  int32_t count;
  sl_qurt_thread threads[SL_HVX_MAX_WORKERS];
} sl_qurt_pool;

static inline void sl_qurt_thread_main(void *untyped_thread) {
  sl_qurt_thread *thread = (sl_qurt_thread *)untyped_thread;
  for (;;) {
    qurt_sem_down(&thread->has_work);
    if (thread->work == NULL) break;
    thread->work(thread->job, thread->worker);
    qurt_sem_up(&thread->is_done);
  }
  qurt_thread_exit(QURT_EOK);
}

static inline void sl_qurt_post(sl_qurt_thread *thread, sl_qurt_work *work, void *job) {
  thread->work = work;
  thread->job = job;
  qurt_sem_up(&thread->has_work);
}

/// Runs a whole call on the first thread, since FastRPC's own threads have small stacks.
static inline void sl_qurt_run(sl_qurt_pool *pool, sl_qurt_work *work, void *job) {
  sl_qurt_post(&pool->threads[0], work, job);
  qurt_sem_down(&pool->threads[0].is_done);
}

/// Called on the first thread, which takes a share of the work.
static inline void sl_qurt_spread(void *untyped_pool, sl_qurt_work *work, void *job,
                                  int32_t count) {
  sl_qurt_pool *pool = (sl_qurt_pool *)untyped_pool;
  for (int32_t i = 1; i < count; i++) sl_qurt_post(&pool->threads[i], work, job);
  work(job, 0);
  for (int32_t i = 1; i < count; i++) qurt_sem_down(&pool->threads[i].is_done);
}

static inline int sl_qurt_lock(void *pool) {
  (void)pool;
  return qurt_hvx_lock(QURT_HVX_MODE_128B);
}

static inline void sl_qurt_unlock(void *pool) {
  (void)pool;
  qurt_hvx_unlock();
}

static inline sl_hvx_hooks sl_qurt_hooks(sl_qurt_pool *pool) {
  const sl_hvx_hooks hooks = {sl_qurt_lock, sl_qurt_unlock, sl_qurt_spread, pool->count, pool};
  return hooks;
}

static inline void sl_qurt_free_thread(sl_qurt_thread *thread) {
  qurt_sem_destroy(&thread->has_work);
  qurt_sem_destroy(&thread->is_done);
  free(thread->stack);
}

static inline bool sl_qurt_add_thread(sl_qurt_pool *pool) {
  sl_qurt_thread *thread = &pool->threads[pool->count];
  thread->worker = pool->count;
  thread->stack = malloc(SL_RPC_STACK_BYTES);
  if (thread->stack == NULL) return false;
  qurt_sem_init_val(&thread->has_work, 0);
  qurt_sem_init_val(&thread->is_done, 0);
  // The application sets the priority of the thread that opens the handle. QuRT takes 1 to 254.
  const int64_t priority = sl_clip(qurt_thread_get_priority(qurt_thread_get_id()), 1, 254);
  char name[] = "sluice";
  qurt_thread_attr_t attributes;
  qurt_thread_attr_init(&attributes);
  qurt_thread_attr_set_name(&attributes, name);
  qurt_thread_attr_set_priority(&attributes, (unsigned short)priority);
  qurt_thread_attr_set_stack_addr(&attributes, thread->stack);
  qurt_thread_attr_set_stack_size(&attributes, SL_RPC_STACK_BYTES);
  if (qurt_thread_create(&thread->id, &attributes, sl_qurt_thread_main, thread) != QURT_EOK) {
    sl_qurt_free_thread(thread);
    return false;
  }
  pool->count++;
  return true;
}

/// A session's first vote cancels FastRPC's own for the nominal clock, so this asks for that too.
/// Each address that votes is a client. Older chips refuse a ninth, but there FastRPC's vote
/// stands.
static inline void sl_qurt_vote(sl_qurt_pool *pool, bool is_on) {
  HAP_power_request_t request;
  memset(&request, 0, sizeof request);
  request.type = HAP_power_set_DCVS_v2;
  request.dcvs_v2.dcvs_enable = true;
  request.dcvs_v2.dcvs_option = HAP_DCVS_V2_ADJUST_UP_DOWN;
  request.dcvs_v2.set_dcvs_params = is_on;
  request.dcvs_v2.dcvs_params.target_corner = HAP_DCVS_VCORNER_NOM;
  HAP_power_set(pool, &request);
  memset(&request, 0, sizeof request);
  request.type = HAP_power_set_HVX;
  request.hvx.power_up = is_on;
  HAP_power_set(pool, &request);
}

static inline void sl_qurt_stop(sl_qurt_pool *pool) {
  while (pool->count > 0) {
    sl_qurt_thread *thread = &pool->threads[--pool->count];
    int status = 0;
    sl_qurt_post(thread, NULL, NULL);
    qurt_thread_join(thread->id, &status);
    sl_qurt_free_thread(thread);
  }
  // Some DSP images cannot destroy a client.
  sl_qurt_vote(pool, false);
  HAP_power_destroy(pool);
}

/// Makes do with fewer threads than units. False if there is no HVX, or not one thread.
static inline bool sl_qurt_start(sl_qurt_pool *pool) {
  pool->count = 0;
  // The second byte counts the units of 128 bytes.
  const int units = qurt_hvx_get_units();
  if (units <= 0) return false;
  sl_qurt_vote(pool, true);
  const int64_t wanted = sl_clip(units >> 8 & 0xFF, 0, SL_HVX_MAX_WORKERS);
  while (pool->count < wanted) {
    if (!sl_qurt_add_thread(pool)) break;
  }
  if (pool->count == 0) sl_qurt_stop(pool);
  return pool->count > 0;
}

#endif
