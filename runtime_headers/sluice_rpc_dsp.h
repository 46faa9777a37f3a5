// The DSP's end of FastRPC. Each handle has a context, which keeps its tables from call to call.
#ifndef SLUICE_RPC_DSP_H
#define SLUICE_RPC_DSP_H

#include <AEEStdErr.h>
#include <remote.h>

#include "sluice_rpc.h"
#include "sluice_rpc_qurt.h"

// ---- For callers, who define these two if they build with -DSL_RPC_SETUP. ----

/// Called when a handle opens, to vote for clocks, lend VTCM or replace the hooks. Unless it
/// returns SL_OK, the handle does not open.
sl_status sl_rpc_set_up(sl_context *ctx);
/// Called when a handle closes.
void sl_rpc_tear_down(sl_context *ctx);

// ---- The rest is for generated code. ----

typedef struct {
  sl_context *ctx;
  sl_qurt_pool pool;
  void *vtcm;

} sl_rpc_session;

static inline sl_rpc_session *sl_rpc_session_of(remote_handle64 handle) {
  return (sl_rpc_session *)(uintptr_t)handle;
}

static inline void sl_rpc_end_session(sl_rpc_session *session) {
  sl_context_destroy(session->ctx);
  if (session->vtcm != NULL) HAP_release_VTCM(session->vtcm);
  sl_qurt_stop(&session->pool);
  free(session);
}

static inline int sl_rpc_open(remote_handle64 *handle) {
  sl_rpc_session *session = (sl_rpc_session *)malloc(sizeof *session);
  if (session == NULL) return (int)AEE_ENOMEMORY;
  if (!sl_qurt_start(&session->pool)) {
    free(session);
    return (int)AEE_EFAILED;
  }
  session->ctx = sl_context_create();
  session->vtcm = NULL;

  const sl_hvx_hooks hooks = sl_qurt_hooks(&session->pool);
  sl_status status = sl_hvx_use_hooks(session->ctx, &hooks);
#ifdef SL_RPC_SETUP
  if (status == SL_OK) status = sl_rpc_set_up(session->ctx);
#endif
  if (status == SL_OK && sl_hvx_state_of(session->ctx)->vtcm == NULL) {
    size_t bytes = 0;
    session->vtcm = sl_qurt_take_vtcm(&bytes);
    status = sl_hvx_use_vtcm(session->ctx, session->vtcm, bytes);
  }
  if (status != SL_OK) {
    sl_rpc_end_session(session);
    return (int)AEE_EFAILED;
  }
  *handle = (uintptr_t)session;
  return AEE_SUCCESS;
}

static inline int sl_rpc_close(remote_handle64 handle) {
  sl_rpc_session *session = sl_rpc_session_of(handle);
#ifdef SL_RPC_SETUP
  sl_rpc_tear_down(session->ctx);
#endif
  sl_rpc_end_session(session);
  return AEE_SUCCESS;
}

/// A buffer over this call's mapping of an array. The context keeps it, so later calls allocate
/// nothing.
static inline sl_status sl_rpc_wrap(sl_context *ctx, const void *owner, int number, sl_type type,
                                    int rank, const sl_rpc_value *value, sl_rpc_bytes bytes,
                                    sl_buffer **buffer) {
  int64_t extents[SL_MAX_RANK];
  int64_t strides[SL_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    extents[axis] = value->array.extents[axis];
    strides[axis] = value->array.strides[axis];
  }
  SL_TRY(sl_find_slot(ctx, owner, number, buffer));
  SL_TRY(sl_reshape(*buffer, type, rank, extents));
  SL_TRY(sl_set_strides(*buffer, SL_HOST, strides));
  if (sl_rpc_span(*buffer, SL_HOST) != (size_t)bytes.length)
    return sl_fail(ctx, SL_ERROR_SHAPE, "an array's shape does not match the bytes that were sent");
  SL_TRY(sl_bind(*buffer, SL_HOST, bytes.data));
  // The address may differ in each call, so only the CPU knows whether the contents do. The top bit
  // keeps its stamps apart from those that this context gives out.
  (*buffer)->stamp = value->array.stamp | (uint64_t)1 << 63;
  return SL_OK;
}

typedef struct {
  /// Wraps the arrays and calls the pipeline.
  sl_status (*call)(sl_context *ctx, sl_rpc_value *values, const sl_rpc_bytes *arrays);
  uint32_t signature;
  int parameters;
} sl_rpc_method;

typedef struct {
  sl_context *ctx;
  const sl_rpc_method *method;
  sl_rpc_header *header;
  const sl_rpc_bytes *arrays;
} sl_rpc_job;

static inline void sl_rpc_perform(void *untyped_job, int32_t worker) {
  (void)worker;
  const sl_rpc_job *job = (const sl_rpc_job *)untyped_job;
  sl_context *ctx = job->ctx;
  sl_rpc_header *header = job->header;
  ctx->stats.launches = ctx->stats.table_layouts = 0;
  header->status = job->method->call(ctx, sl_rpc_values(header), job->arrays);
  header->launches = ctx->stats.launches;
  header->table_layouts = ctx->stats.table_layouts;
  if (header->status == SL_OK) return;
  memcpy(header->message, ctx->message, sizeof header->message);
  // No swap may leave the context holding memory that is about to be unmapped.
  sl_abandon_call(ctx);
}

/// A pipeline's error goes back in the block, which FastRPC returns only if the method succeeds.
static inline int sl_rpc_serve(remote_handle64 handle, const sl_rpc_method *method, void *block,
                               int block_length, const sl_rpc_bytes *arrays) {
  if (block_length < (int)offsetof(sl_rpc_header, launches) ||
      (uintptr_t)block % _Alignof(sl_rpc_header) != 0)
    return (int)AEE_EBADPARM;
  sl_rpc_header *header = (sl_rpc_header *)block;
  if (header->version != SL_RPC_VERSION ||
      (size_t)block_length != sl_rpc_block_bytes(method->parameters) ||
      header->signature != method->signature) {
    header->status = SL_ERROR_VERSION;
    return AEE_SUCCESS;
  }
  sl_rpc_session *session = sl_rpc_session_of(handle);
  sl_rpc_job job = {session->ctx, method, header, arrays};
  sl_qurt_run(&session->pool, sl_rpc_perform, &job);
  return AEE_SUCCESS;
}

#endif
