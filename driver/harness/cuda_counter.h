// What the CUDA emulator tells the counter of accesses, when that is linked in.
#ifndef SLUICE_CUDA_COUNTER_H
#define SLUICE_CUDA_COUNTER_H

#include <stddef.h>

/// Every thread of a warp has reached a barrier, a shuffle or its end.
void sl_counter_end_warp(void) __attribute__((weak));
void sl_counter_end_launch(const char *kernel, size_t blocks) __attribute__((weak));

typedef enum { SL_OTHER_MEMORY, SL_GLOBAL_MEMORY, SL_SHARED_MEMORY } sl_emulator_space;
/// SL_OTHER_MEMORY outside kernels.
sl_emulator_space sl_emulator_space_of(const void *address);
unsigned sl_emulator_lane(void);

#endif
