// Memory on `c` and `hvx`.
#ifndef SLUICE_STANDALONE_CPU_H
#define SLUICE_STANDALONE_CPU_H

#if __STDC_HOSTED__
#include <string.h>
#else
void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int byte, size_t bytes);
#endif

#include "basics.h"

typedef int sl_status;

#define SL_ALIGNMENT 128

typedef struct {
  void *data;
} sl_memory;

static inline sl_memory sl_region(sl_memory scratch, const size_t *offsets, int number) {
  const size_t skipped = (0 - (uintptr_t)scratch.data) % SL_ALIGNMENT;
  scratch.data = (char *)scratch.data + skipped + offsets[number];
  return scratch;
}

static inline bool sl_is_same(sl_memory a, sl_memory b) { return a.data == b.data; }

/// With no source, it writes zeros.
static inline sl_status sl_copy_rows(sl_memory to, sl_rows to_rows, const sl_memory *from,
                                     sl_rows from_rows, size_t width, size_t height) {
  for (size_t y = 0; y < height; y++) {
    char *row = (char *)to.data + to_rows.offset + y * to_rows.pitch;
    if (from == NULL) memset(row, 0, width);
    if (from != NULL)
      memcpy(row, (char *)from->data + from_rows.offset + y * from_rows.pitch, width);
  }
  return 0;
}

static inline sl_status sl_read(void *to, sl_memory from, size_t offset, size_t bytes) {
  memcpy(to, (char *)from.data + offset, bytes);
  return 0;
}

#endif
