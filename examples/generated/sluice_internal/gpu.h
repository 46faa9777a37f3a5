// The memory that a GPU's kernels need beside their arrays.
#ifndef SLUICE_INTERNAL_GPU_H
#define SLUICE_INTERNAL_GPU_H

#include "../sluice.h"
#include "gpu_shapes.h"

/// Device memory for the next kernels' own use. They run one at a time, so all share the context's.
static inline sl_status sl_scratch(sl_context *ctx, int32_t bytes, void **memory) {
  sl_memory *spare = &ctx->spare[SL_DEVICE - 1];
  SL_TRY(sl_reserve(ctx, spare, SL_DEVICE, (size_t)bytes));
  *memory = spare->data;
  return SL_OK;
}

/// Counters for the blocks that have finished. Each kernel leaves them at 0.
static inline sl_status sl_counters(sl_context *ctx, void **memory) {
  SL_TRY(sl_reserve(ctx, &ctx->counters, SL_DEVICE, SL_COUNTER_BYTES));
  *memory = ctx->counters.data;
  if (ctx->are_counters_zero) return SL_OK;
  const sl_rows rows = {SL_DEVICE, *memory, 0, SL_COUNTER_BYTES, SL_COUNTER_BYTES};
  const sl_rows nothing = {SL_DEVICE, NULL, 0, 0, 0};
  const sl_copy fill = {rows, nothing, SL_COUNTER_BYTES, 1, 1};
  SL_TRY(ctx->device.fill(ctx, &fill));
  ctx->are_counters_zero = !sl_is_captured(ctx);
  return SL_OK;
}

/// The device's copy of a table that never changes, which is uploaded once for a context.
static inline sl_status sl_upload_table(sl_context *ctx, const void *table, int64_t bytes,
                                        void **memory) {
  sl_buffer *slot = NULL;
  SL_TRY(sl_find_slot(ctx, table, 0, &slot));
  if (slot->host.data == NULL)
    SL_TRY(sl_wrap_argument(ctx, table, 0, table, SL_U8, 1, &bytes, &slot));
  SL_TRY(sl_need_on_device(sl_whole(slot)));
  *memory = slot->device.data;
  return SL_OK;
}

/// Gives `buffer` the device memory of `other`, and takes its contents along.
static inline sl_status sl_change_places(sl_buffer *buffer, sl_buffer *other) {
  sl_exchange_memory(buffer, other, SL_DEVICE);
  return sl_move(buffer, SL_DEVICE, &buffer->device, &other->device);
}

/// A scatter into narrow elements swaps the 32-bit word around each. If the buffer is in memory of
/// the caller's that starts or ends inside a word, it moves to that of `lender`, which is else
/// NULL.
static inline sl_status sl_borrow_words(sl_buffer *buffer, const void *owner, int number,
                                        sl_buffer **lender) {
  sl_context *ctx = buffer->ctx;
  *lender = NULL;
  if (buffer->device.home == NULL || buffer->bytes == 0) return SL_OK;
  const sl_region region = sl_region_of(buffer, SL_DEVICE);
  const size_t span = sl_span(&region);
  if (span % 4 == 0 && ctx->device.can_adopt(ctx, buffer->device.data, span, 4)) return SL_OK;
  int64_t extents[SL_MAX_RANK];
  for (int axis = 0; axis < SL_MAX_RANK; axis++) extents[axis] = sl_extent(buffer, axis);
  SL_TRY(sl_find_slot(ctx, owner, number, lender));
  SL_TRY(sl_clear_slot(*lender, buffer->type, buffer->rank, extents, SL_DEVICE));
  sl_renew(*lender, 0);
  return sl_change_places(buffer, *lender);
}

static inline sl_status sl_return_words(sl_buffer *buffer, sl_buffer *lender) {
  return lender == NULL ? (sl_status)SL_OK : sl_change_places(buffer, lender);
}

#endif
