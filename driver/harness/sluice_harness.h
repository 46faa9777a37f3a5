// What the harness needs from the system that it runs on.
#ifndef SLUICE_HARNESS_H
#define SLUICE_HARNESS_H

#include "sluice.h"

// The driver writes these three for each pipeline.

/// The file for the results. Standard output is left to host calls.
extern const char sl_harness_results[];
/// Starts what the pipeline's host calls need.
void sl_harness_prepare(void);
/// Calls the pipeline. An array's value is its buffer; a scalar's or a member's is its address.
sl_status sl_harness_call(sl_context *ctx, void **values);

void sl_harness_open_results(void);
/// These move all the bytes from standard input or to the results, or end the process.
void sl_harness_read(void *to, size_t bytes);
void sl_harness_write(const void *from, size_t bytes);
/// Writes to a file descriptor, where there is no <stdio.h>.
void sl_harness_print(int file, const void *from, size_t bytes);
/// Ends the process rather than return NULL.
void *sl_harness_allocate(size_t bytes);
int64_t sl_harness_nanoseconds(void);

typedef enum { SL_CALL_BEGINS, SL_CALL_ENDS, SL_REQUEST_ENDS } sl_harness_event;
/// Tells an emulator that counts instructions where the calls are.
void sl_harness_mark(sl_harness_event event);

#endif
