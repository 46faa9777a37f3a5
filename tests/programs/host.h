// Host calls of each kind, for the test programs.
#include <stdbool.h>
#include <stdint.h>

#include "sluice.h"

static inline bool is_odd(int32_t value) { return (value & 1) != 0; }

static inline void copy_run(const int32_t *from, int32_t *to, int32_t count) {
  for (int32_t i = 0; i < count; i++) to[i] = from[i];
}

// It writes only some elements, so the rest must reach the host first.
static inline void add_to_odd(int32_t *values, int32_t count, int32_t term) {
  for (int32_t i = 0; i < count; i++) {
    if (is_odd(values[i])) values[i] = (int32_t)((uint32_t)values[i] + (uint32_t)term);
  }
}

static inline void count_up(int32_t *values, int32_t count, int32_t first) {
  for (int32_t i = 0; i < count; i++) values[i] = (int32_t)((uint32_t)first + (uint32_t)i);
}

static inline int32_t checksum(const int32_t *values, int32_t count) {
  uint32_t sum = 0;
  while (count-- > 0) sum = sum * 31 + (uint32_t)*values++;
  return (int32_t)sum;
}

static inline void bump(int32_t *value) { *value = (int32_t)((uint32_t)*value * 2 + 1); }

// It asks for the first row alone.
static inline void negate_buffer(sl_buffer *image) {
  int32_t *row = (int32_t *)sl_host_write_part(sl_narrow(sl_whole(image), 0, 0, 1));
  for (int32_t x = 0; x < sl_extent(image, 1); x++) row[x] = ~row[x];
}
