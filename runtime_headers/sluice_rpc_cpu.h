// The CPU's end of FastRPC. The DSP is the context's device, and device memory is rpcmem. An array
// that is in shared memory already goes to the DSP as it is.
#ifndef SLUICE_RPC_CPU_H
#define SLUICE_RPC_CPU_H

#include <math.h>
#include <remote.h>
#include <rpcmem.h>
#include <stdio.h>

#include "sluice_rpc.h"

/// Goes after an interface's URI, to say which DSP runs it.
#ifndef SL_RPC_DOMAIN
#define SL_RPC_DOMAIN "&_dom=cdsp"
#endif

// ---- For callers. ----

/// Makes the DSP the context's device. A pipeline's first call does so too.
static inline sl_status sl_rpc_start(sl_context *ctx);
/// Lets the DSP work in any part of a mapped ION or dma-buf buffer, or of a block from
/// rpcmem_alloc. An array that starts such a block needs no call.
static inline sl_status sl_rpc_share(sl_context *ctx, void *memory, size_t bytes, int fd);
/// Undoes that, before the memory is unmapped or freed. Destroying the context does so too.
static inline sl_status sl_rpc_unshare(sl_context *ctx, void *memory);

// ---- The rest is for generated code. ----

enum { SL_API_FASTRPC = SL_API_OPENCL + 1 };

/// What qaic makes of one .idl file.
typedef struct {
  const char *uri;
  int (*open)(const char *uri, remote_handle64 *handle);
  int (*close)(remote_handle64 handle);
} sl_rpc_interface;

typedef struct sl_rpc_connection {
  const sl_rpc_interface *remote;
  remote_handle64 handle;
  struct sl_rpc_connection *next;
} sl_rpc_connection;

typedef struct sl_rpc_range {
  void *memory;
  size_t bytes;
  /// False for rpcmem, which registers itself.
  bool is_registered_here;
  struct sl_rpc_range *next;
} sl_rpc_range;

typedef struct {
  sl_rpc_connection *connections;
  sl_rpc_range *shared;
  /// Every call uses it, so it only grows.
  sl_rpc_header *block;
  size_t block_capacity;
} sl_rpc_state;

static inline sl_rpc_state *sl_rpc_state_of(const sl_context *ctx) {
  return (sl_rpc_state *)ctx->device.state;
}

static inline sl_status sl_rpc_report(sl_context *ctx, sl_status status, const char *pipeline,
                                      const char *fault, int error) {
  char message[sizeof ctx->message];
  snprintf(message, sizeof message, "%s: FastRPC error 0x%x: %s", pipeline, (unsigned)error, fault);
  return sl_fail(ctx, status, message);
}

// Shared memory.

static inline bool sl_rpc_is_shared(const sl_context *ctx, void *memory, size_t bytes) {
  for (const sl_rpc_range *each = sl_rpc_state_of(ctx)->shared; each != NULL; each = each->next) {
    const uintptr_t offset = (uintptr_t)memory - (uintptr_t)each->memory;
    if (offset < each->bytes) return bytes <= each->bytes - offset;
  }
  // This knows a block only by its start.
  return rpcmem_to_fd(memory) >= 0;
}

static inline sl_status sl_rpc_share(sl_context *ctx, void *memory, size_t bytes, int fd) {
  SL_TRY(sl_rpc_start(ctx));
  if (memory == NULL || bytes == 0 || bytes > INT32_MAX || fd < 0)
    return sl_report(ctx, SL_ERROR_ARGUMENT,
                     "sl_rpc_share needs mapped memory of less than 2 GiB, and its descriptor");
  sl_rpc_state *state = sl_rpc_state_of(ctx);
  for (const sl_rpc_range *each = state->shared; each != NULL; each = each->next) {
    const uintptr_t start = (uintptr_t)each->memory;
    if ((uintptr_t)memory < start + each->bytes && start < (uintptr_t)memory + bytes)
      return sl_report(ctx, SL_ERROR_ARGUMENT, "sl_rpc_share: that memory is shared already");
  }
  sl_rpc_range *range = (sl_rpc_range *)sl_allocate_zeroed(&ctx->host_allocator, sizeof *range);
  if (range == NULL) return sl_report(ctx, SL_ERROR_MEMORY, "out of memory");
  range->memory = memory;
  range->bytes = bytes;
  range->is_registered_here = rpcmem_to_fd(memory) < 0;
  range->next = state->shared;
  state->shared = range;
  if (range->is_registered_here) remote_register_buf(memory, (int)bytes, fd);
  return SL_OK;
}

static inline void sl_rpc_remove_range(sl_context *ctx, sl_rpc_range **link) {
  sl_rpc_range *range = *link;
  if (range->is_registered_here) remote_register_buf(range->memory, (int)range->bytes, -1);
  *link = range->next;
  sl_free(ctx, range);
}

static inline sl_status sl_rpc_unshare(sl_context *ctx, void *memory) {
  // This must work after an error has stuck, since the caller is about to free the memory.
  if (ctx == NULL || ctx->abi_version != SL_ABI_VERSION) return sl_context_status(ctx);
  if (ctx->device.api == SL_API_FASTRPC) {
    for (sl_rpc_range **link = &sl_rpc_state_of(ctx)->shared; *link != NULL;
         link = &(*link)->next) {
      if ((*link)->memory != memory) continue;
      sl_rpc_remove_range(ctx, link);
      return SL_OK;
    }
  }
  return sl_report(ctx, SL_ERROR_ARGUMENT, "sl_rpc_unshare: that memory is not shared");
}

// The device.

static inline sl_status sl_rpc_allocate(sl_context *ctx, size_t bytes, void **memory) {
  *memory = bytes > INT32_MAX
                ? NULL
                : rpcmem_alloc(RPCMEM_HEAP_ID_SYSTEM, RPCMEM_DEFAULT_FLAGS, (int)bytes);
  if (*memory != NULL) return SL_OK;
  return sl_fail(ctx, SL_ERROR_MEMORY, "out of rpcmem for the DSP's copy of an array");
}

static inline void sl_rpc_release(sl_context *ctx, void *memory) {
  (void)ctx;
  rpcmem_free(memory);
}

static inline bool sl_rpc_can_adopt(sl_context *ctx, void *memory, size_t bytes,
                                    size_t element_bytes) {
  return (uintptr_t)memory % element_bytes == 0 && sl_rpc_is_shared(ctx, memory, bytes);
}

/// The CPU reaches rpcmem as it does its own memory.
static inline sl_status sl_rpc_copy(sl_context *ctx, const sl_copy *copy) {
  sl_copy on_host = *copy;
  on_host.to.side = on_host.from.side = SL_HOST;
  return sl_run_copy(ctx, &on_host);
}

static inline sl_status sl_rpc_fill(sl_context *ctx, const sl_copy *copy) {
  ctx->stats.fills++;
  return sl_rpc_copy(ctx, copy);
}

/// A remote call returns when its work is done.
static inline sl_status sl_rpc_wait(sl_context *ctx) {
  (void)ctx;
  return SL_OK;
}

static inline void sl_rpc_stop(sl_context *ctx) {
  sl_rpc_state *state = sl_rpc_state_of(ctx);
  while (state->shared != NULL) sl_rpc_remove_range(ctx, &state->shared);
  while (state->connections != NULL) {
    sl_rpc_connection *connection = state->connections;
    connection->remote->close(connection->handle);
    state->connections = connection->next;
    sl_free(ctx, connection);
  }
  if (state->block != NULL) sl_free(ctx, state->block);
  sl_free(ctx, state);
}

static inline sl_status sl_rpc_start(sl_context *ctx) {
  SL_TRY(sl_context_status(ctx));
  if (ctx->device.api == SL_API_FASTRPC) return SL_OK;
  SL_TRY(sl_require_no_device(ctx));
  void *state = sl_allocate_zeroed(&ctx->host_allocator, sizeof(sl_rpc_state));
  if (state == NULL) return sl_fail(ctx, SL_ERROR_MEMORY, "out of memory");
  const sl_device device = {
      SL_API_FASTRPC, 0,           state, sl_rpc_allocate, sl_rpc_release, sl_rpc_can_adopt,
      sl_rpc_copy,    sl_rpc_fill, NULL,  sl_rpc_wait,     sl_rpc_stop,    NULL};
  ctx->device = device;
  return SL_OK;
}

// Calls.

typedef struct {
  const sl_rpc_interface *remote;
  const char *pipeline;
  uint32_t signature;
  const sl_argument *arguments;
  int count;
} sl_rpc_request;

/// What a method takes before the arrays.
typedef struct {
  remote_handle64 handle;
  sl_rpc_bytes block;
} sl_rpc_call;

/// The handle stays open as long as the context, and so does the context behind it on the DSP.
static inline sl_status sl_rpc_connect(sl_context *ctx, const sl_rpc_request *request,
                                       remote_handle64 *handle) {
  sl_rpc_state *state = sl_rpc_state_of(ctx);
  sl_rpc_connection *connection = state->connections;
  while (connection != NULL && connection->remote != request->remote) connection = connection->next;
  if (connection == NULL) {
    connection = (sl_rpc_connection *)sl_allocate_zeroed(&ctx->host_allocator, sizeof *connection);
    if (connection == NULL) return sl_fail(ctx, SL_ERROR_MEMORY, "out of memory");
    const int error = request->remote->open(request->remote->uri, &connection->handle);
    if (error != 0) {
      sl_free(ctx, connection);
      sl_rpc_report(ctx, SL_ERROR_NO_DEVICE, request->pipeline, "could not open ", error);
      sl_append_error(ctx, request->remote->uri);
      return SL_ERROR_NO_DEVICE;
    }
    connection->remote = request->remote;
    connection->next = state->connections;
    state->connections = connection;
  }
  *handle = connection->handle;
  return SL_OK;
}

/// The side whose memory the DSP works in. FastRPC could copy other memory by itself, but would
/// then overwrite what lies between an output's rows, and all of it after a call that is refused.
static inline int sl_rpc_side(sl_buffer *buffer) {
  const bool is_shared =
      sl_has_memory(buffer, SL_HOST) &&
      sl_rpc_is_shared(buffer->ctx, buffer->host.data, sl_rpc_span(buffer, SL_HOST));
  return is_shared ? SL_HOST : SL_DEVICE;
}

static inline sl_status sl_rpc_pack_array(const char *pipeline, const sl_argument *argument,
                                          sl_rpc_array *array, sl_rpc_bytes *bytes) {
  sl_buffer *buffer = (sl_buffer *)argument->pointer;
  const int side = sl_rpc_side(buffer);
  const size_t span = sl_rpc_span(buffer, side);
  if (span > INT32_MAX)
    return sl_refuse(buffer->ctx, SL_ERROR_SHAPE, pipeline, argument->name,
                     " takes 2 GiB or more, which the DSP cannot reach", "");
  SL_TRY((argument->direction & SL_IN) != 0 ? sl_need(sl_whole(buffer), side)
                                            : sl_provide_memory(buffer, side));
  const sl_memory *memory = sl_memory_on(buffer, side);
  array->stamp = sl_stamp(buffer);
  for (int axis = 0; axis < buffer->rank; axis++) {
    array->extents[axis] = sl_extent(buffer, axis);
    array->strides[axis] = (int32_t)memory->stride[axis];
  }
  bytes->data = span == 0 ? NULL : (unsigned char *)memory->data;
  bytes->length = (int)span;
  return SL_OK;
}

static inline sl_rpc_header *sl_rpc_empty_block(sl_context *ctx, size_t bytes) {
  sl_rpc_state *state = sl_rpc_state_of(ctx);
  if (state->block != NULL) {
    if (bytes <= state->block_capacity) return (sl_rpc_header *)memset(state->block, 0, bytes);
    sl_free(ctx, state->block);
  }
  state->block_capacity = bytes;
  return state->block = (sl_rpc_header *)sl_allocate_zeroed(&ctx->host_allocator, bytes);
}

/// Readies a remote call. `arrays` gets the bytes of each argument that is an array, in order.
static inline sl_status sl_rpc_begin(sl_context *ctx, const sl_rpc_request *request,
                                     sl_rpc_call *call, sl_rpc_bytes *arrays) {
  SL_TRY(sl_start_call(ctx, request->pipeline, request->arguments, request->count));
  SL_TRY(sl_rpc_start(ctx));
  SL_TRY(sl_rpc_connect(ctx, request, &call->handle));
  const size_t bytes = sl_rpc_block_bytes(request->count);
  sl_rpc_header *header = sl_rpc_empty_block(ctx, bytes);
  if (header == NULL) return sl_fail(ctx, SL_ERROR_MEMORY, "out of memory");
  header->version = SL_RPC_VERSION;
  header->signature = request->signature;
  for (int i = 0; i < request->count; i++) {
    const sl_argument *argument = &request->arguments[i];
    sl_rpc_value *value = &sl_rpc_values(header)[i];
    if (argument->rank > 0) {
      SL_TRY(sl_rpc_pack_array(request->pipeline, argument, &value->array, arrays++));
    } else if ((argument->direction & SL_IN) != 0) {
      memcpy(value, argument->pointer, sl_element_bytes(argument->type));
    }
  }
  call->block.data = (unsigned char *)header;
  call->block.length = (int)bytes;
  return SL_OK;
}

static inline void sl_rpc_take_output(const sl_argument *argument, const sl_rpc_value *value,
                                      sl_status status) {
  if (argument->rank == 0) {
    if (status == SL_OK) memcpy((void *)argument->pointer, value, sl_element_bytes(argument->type));
    return;
  }
  sl_buffer *buffer = (sl_buffer *)argument->pointer;
  const int side = sl_rpc_side(buffer);
  // A call that is refused writes nothing.
  if (status != SL_ERROR_MEMORY) buffer->stamp_at_call = 0;
  if (status == SL_OK) {
    sl_renew(buffer, side);
  } else if (sl_stale_on(buffer, sl_other(side))->count == 0) {
    // The call may have failed part way, and the other side still has what was there before.
    sl_renew(buffer, sl_other(side));
  } else {
    buffer->stamp = ++buffer->ctx->stamps;
  }
}

/// Ends a remote call, whose method returned `error`.
static inline sl_status sl_rpc_finish(sl_context *ctx, const sl_rpc_request *request, int error) {
  if (error != 0)
    return sl_rpc_report(ctx, SL_ERROR_DEVICE, request->pipeline, "the remote call failed", error);
  sl_rpc_header *header = sl_rpc_state_of(ctx)->block;
  if (header->status == SL_ERROR_VERSION)
    return sl_refuse(ctx, SL_ERROR_VERSION, request->pipeline, request->remote->uri,
                     " was built from other parameters, or by another release of Sluice", "");
  ctx->stats.launches += header->launches;
  ctx->stats.table_layouts += header->table_layouts;
  for (int i = 0; i < request->count; i++) {
    if ((request->arguments[i].direction & SL_OUT) != 0)
      sl_rpc_take_output(&request->arguments[i], &sl_rpc_values(header)[i], header->status);
  }
  header->message[sizeof header->message - 1] = '\0';
  return header->status == SL_OK ? sl_end_call(request->arguments, request->count)
                                 : sl_fail(ctx, header->status, header->message);
}

#endif
