// The `hvx` target: 128-byte vectors on Hexagon v66 and later. Kernels work in the caller's memory,
// which needs no padding or alignment.
#ifndef SLUICE_HVX_H
#define SLUICE_HVX_H

#include "sluice.h"
#include "sluice_internal/freestanding_math.h"
#include "sluice_internal/hvx_kernels.h"
#include "sluice_internal/hvx_lanes.h"
#include "sluice_internal/hvx_rows.h"
#include "sluice_internal/hvx_tables.h"
#include "sluice_internal/hvx_words.h"
// These need those above.
#include "sluice_internal/hvx_floats.h"
#include "sluice_internal/hvx_math.h"
#include "sluice_internal/hvx_places.h"
// And this needs the last.
#include "sluice_internal/hvx_patches.h"

// ---- For callers. ----

/// What the operating system provides. Any of the functions may be NULL.
typedef struct {
  /// Takes an HVX unit for the calling thread, and returns 0 if it has.
  int (*lock)(void *user);
  /// Called on the thread that locked.
  void (*unlock)(void *user);
  /// Calls `work(job, i)` for each i below `count`, side by side, and returns when all have.
  void (*spread)(void *user, void (*work)(void *job, int32_t worker), void *job, int32_t count);
  /// The most that `spread` is asked for.
  int32_t workers;
  void *user;
} sl_hvx_hooks;

enum { SL_HVX_MAX_WORKERS = 8 };

/// Without hooks, kernels run on the calling thread, which must hold an HVX unit.
static inline sl_status sl_hvx_use_hooks(sl_context *ctx, const sl_hvx_hooks *hooks);
/// Lends VTCM, within one page and aligned to 128 bytes, for large tables and other gathers. It
/// stays in use until the next call of this, which may pass NULL.
static inline sl_status sl_hvx_use_vtcm(sl_context *ctx, void *memory, size_t bytes);

// ---- The rest is for generated code. ----

typedef struct {
  sl_hvx_hooks hooks;
  char *vtcm;
  size_t vtcm_bytes;
  size_t vtcm_used;
  /// Goes up whenever the tables in VTCM are lost.
  uint64_t vtcm_loans;
} sl_hvx_state;

static inline sl_hvx_state *sl_hvx_state_of(const sl_context *ctx) {
  return (sl_hvx_state *)ctx->extension;
}

static inline void sl_hvx_close(sl_context *ctx) { sl_free(ctx, ctx->extension); }

static inline sl_status sl_hvx_use_hooks(sl_context *ctx, const sl_hvx_hooks *hooks) {
  SL_TRY(sl_extend(ctx, sizeof(sl_hvx_state), sl_hvx_close));
  sl_hvx_state_of(ctx)->hooks = *hooks;
  return SL_OK;
}

static inline sl_status sl_hvx_use_vtcm(sl_context *ctx, void *memory, size_t bytes) {
  SL_TRY(sl_extend(ctx, sizeof(sl_hvx_state), sl_hvx_close));
  if ((uintptr_t)memory % 128 != 0)
    return sl_report(ctx, SL_ERROR_ARGUMENT, "VTCM must be aligned to 128 bytes");
  sl_hvx_state *state = sl_hvx_state_of(ctx);
  state->vtcm = (char *)memory;
  state->vtcm_bytes = memory == NULL ? 0 : bytes;
  state->vtcm_used = 0;
  state->vtcm_loans++;
  return SL_OK;
}

// Launches.

/// Runs one tile of a kernel. `lines` is the worker's own memory.
typedef void sl_hvx_tile(const void *arguments, char *lines, sl_hvx_worker worker, int32_t tile);

typedef struct {
  sl_hvx_tile *run;
  const void *arguments;
  int32_t tiles;
  int32_t workers;
  char *lines;
  size_t line_bytes;
  const sl_hvx_hooks *hooks;
  /// What the tables leave of VTCM, in equal parts.
  char *vtcm;
  int32_t vtcm_bytes_each;
  bool is_locked_out[SL_HVX_MAX_WORKERS];
} sl_hvx_job;

static inline void sl_hvx_work(void *untyped_job, int32_t worker) {
  sl_hvx_job *job = (sl_hvx_job *)untyped_job;
  const sl_hvx_hooks *hooks = job->hooks;
  job->is_locked_out[worker] = hooks->lock != NULL && hooks->lock(hooks->user) != 0;
  if (job->is_locked_out[worker]) return;
  const sl_hvx_worker own = {worker,
                             job->vtcm == NULL ? NULL : job->vtcm + worker * job->vtcm_bytes_each,
                             job->vtcm_bytes_each};
  for (int32_t tile = worker; tile < job->tiles; tile += job->workers)
    job->run(job->arguments, job->lines + (size_t)worker * job->line_bytes, own, tile);
  if (hooks->unlock != NULL) hooks->unlock(hooks->user);
}

typedef enum { SL_IN_ORDER, SL_SIDE_BY_SIDE } sl_hvx_order;

static inline sl_status sl_hvx_launch(sl_context *ctx, sl_hvx_tile *run, const void *arguments,
                                      int64_t tiles, size_t line_bytes, sl_hvx_order order) {
  enum { margin = SL_HVX_LINE_MARGIN };
  static const sl_hvx_hooks no_hooks = {NULL, NULL, NULL, 1, NULL};
  const sl_hvx_hooks *hooks = ctx->extension == NULL ? &no_hooks : &sl_hvx_state_of(ctx)->hooks;
  const int64_t most = sl_clip(hooks->workers, 1, SL_HVX_MAX_WORKERS);
  const int32_t workers =
      order == SL_IN_ORDER || hooks->spread == NULL ? 1 : (int32_t)sl_clip(tiles, 1, most);
  sl_memory *spare = &ctx->spare[SL_HOST - 1];
  SL_TRY(sl_reserve(ctx, spare, SL_HOST, (size_t)workers * (line_bytes + margin) + margin));
  sl_hvx_job job = {run,
                    arguments,
                    (int32_t)tiles,
                    workers,
                    (char *)spare->data + margin,
                    line_bytes + margin,
                    hooks,
                    NULL,
                    0,
                    {false}};
  const sl_hvx_state *state = sl_hvx_state_of(ctx);
  if (state != NULL && state->vtcm != NULL) {
    job.vtcm = state->vtcm + state->vtcm_used;
    job.vtcm_bytes_each =
        (int32_t)((state->vtcm_bytes - state->vtcm_used) / (size_t)workers) & ~127;
  }

  if (workers == 1) {
    sl_hvx_work(&job, 0);
  } else {
    hooks->spread(hooks->user, sl_hvx_work, &job, workers);
  }
  for (int32_t worker = 0; worker < workers; worker++) {
    if (job.is_locked_out[worker]) return sl_fail(ctx, SL_ERROR_NO_DEVICE, "could not lock HVX");
  }
  sl_count_launch(ctx);
  return SL_OK;
}

// Tables.

/// What a slot remembers of its table.
typedef struct {
  uint64_t stamp;
  uint64_t vtcm_loans;
  sl_hvx_table table;
} sl_hvx_kept_table;

/// Lays a table out, unless the context has it already.
static inline sl_status sl_hvx_lay_out(sl_context *ctx, const void *owner, int number,
                                       const sl_hvx_table_source *source, sl_hvx_table *table) {
  size_t bytes = sl_hvx_table_bytes(source);
  for (int32_t axis = source->rank - 1, entries = 1; axis >= 0; axis--) {
    if (entries == source->entries) bytes *= (size_t)source->axes[axis].count;
    if (entries < source->entries) entries *= source->axes[axis].count;
  }
  sl_buffer *slot = NULL;
  SL_TRY(sl_find_slot(ctx, owner, number, &slot));
  const bool is_new = slot->key.data == NULL;
  SL_TRY(sl_reserve(ctx, &slot->host, SL_HOST, bytes));
  SL_TRY(sl_reserve(ctx, &slot->key, SL_HOST, sizeof(sl_hvx_kept_table)));
  sl_hvx_kept_table *kept = (sl_hvx_kept_table *)slot->key.data;
  __builtin_assume(kept != NULL);
  sl_hvx_state *state = source->order == SL_FOR_VGATHER ? sl_hvx_state_of(ctx) : NULL;
  const uint64_t loans = state == NULL ? 0 : state->vtcm_loans;
  if (is_new || kept->vtcm_loans != loans) {
    const size_t with_landing = bytes + SL_HVX_MAX_WORKERS * sizeof(HVX_Vector);
    const bool fits = state != NULL && state->vtcm_bytes - state->vtcm_used >= with_landing;
    char *memory = fits ? state->vtcm + state->vtcm_used : (char *)slot->host.data;
    if (fits) state->vtcm_used += with_landing;
    kept->stamp = SL_ALWAYS_CHANGES;
    kept->vtcm_loans = loans;
    kept->table.vectors = (HVX_Vector *)memory;
    kept->table.landing = fits ? (HVX_Vector *)(memory + bytes) : NULL;
    kept->table.entries = source->entries;
  }
  if (source->stamp == SL_ALWAYS_CHANGES || kept->stamp != source->stamp) {
    sl_hvx_fill_table(source, (uint8_t *)kept->table.vectors);
    kept->stamp = source->stamp;
    ctx->stats.table_layouts++;
  }
  *table = kept->table;
  return SL_OK;
}

#endif
