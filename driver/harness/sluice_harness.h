// What the harness needs from the system that it runs on.
#ifndef SLUICE_HARNESS_H
#define SLUICE_HARNESS_H

#include "sluice.h"

/// Calls the pipeline. An array's value is its buffer, and a scalar's is its address.
sl_status sl_harness_call(sl_context *ctx, void **values);

/// These move all the bytes over standard input or output, or end the process.
void sl_harness_read(void *to, size_t bytes);
void sl_harness_write(const void *from, size_t bytes);
/// Ends the process rather than return NULL.
void *sl_harness_allocate(size_t bytes);
int64_t sl_harness_nanoseconds(void);

typedef enum { SL_CALL_BEGINS, SL_CALL_ENDS, SL_REQUEST_ENDS } sl_harness_event;
/// Tells an emulator that counts instructions where the calls are.
void sl_harness_mark(sl_harness_event event);

#endif
