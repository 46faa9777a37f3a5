// Stands in for the Hexagon SDK's header.
#ifndef STAND_IN_RPCMEM_H
#define STAND_IN_RPCMEM_H

#include <stdint.h>

enum { RPCMEM_DEFAULT_FLAGS = 1, RPCMEM_HEAP_ID_SYSTEM = 25 };

void *rpcmem_alloc(int heap, uint32_t flags, int bytes);
void rpcmem_free(void *memory);
/// -1 unless `memory` is what rpcmem_alloc returned.
int rpcmem_to_fd(void *memory);

#endif
