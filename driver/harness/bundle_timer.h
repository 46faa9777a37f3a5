// Times a pipeline on a device, with its L2 cache flushed. bundle_calls.py is the caller.
#ifndef SLUICE_BUNDLE_TIMER_H
#define SLUICE_BUNDLE_TIMER_H

#include "sluice.h"

#ifdef __cplusplus
extern "C" {
#endif

/// sl_harness_call, from the pipeline's call.c.
typedef sl_status sl_timer_pipeline(sl_context *ctx, void **values);

/// Gives a new context its device. Flushing reads `flush_bytes`, a multiple of 16.
sl_status sl_timer_open(sl_context *ctx, int64_t flush_bytes);
/// Flushes once, and times a whole call.
sl_status sl_timer_call(sl_timer_pipeline *call, sl_context *ctx, void **values, double *ms);
/// Makes a call that flushes before each launch, and reports the launches in order.
sl_status sl_timer_kernels(sl_timer_pipeline *call, sl_context *ctx, void **values,
                           void (*report)(const char *kernel, double ms));

#ifdef __cplusplus
}
#endif

#endif
