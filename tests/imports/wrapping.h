// Functions whose indices wrap, narrow or count back in C.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline void fill_before(int32_t *p, uint32_t n) {
  const int dx = -1;
  for (uint32_t i = 1; i < n; i++) p[i + dx] = 7;
}

static inline void fill_shifted(int32_t *p, uint32_t first, uint32_t end, int dx) {
  for (uint32_t i = first; i < end; i++) p[i + dx] = 8;
}

static inline void fill_from_end(int32_t *p, size_t n, size_t count) {
  int32_t *last = p + (n - 1);
  for (int i = 0; i < (int)count; i++) last[-i] += 9;
}

static inline void set_product(int32_t *p, uint32_t a, uint32_t b) { p[a * b + 2] = 10; }

static inline void set_low_half(int32_t *p, int64_t wide) { p[(int32_t)wide] = 11; }

static inline void fill_ring(int32_t *p, int first, int count) {
  for (int i = first; i < first + count; i++) {
    const uint8_t place = (uint8_t)i;
    p[place] = 12;
  }
}

// A negative start is compared as a huge one, so the loop does not run.
static inline void fill_unless_negative(int32_t *p, int first, uint32_t n) {
  for (int i = first; i < n; i++) p[i + 4] = 13;
}

static inline void clear_bytes(int32_t *p, uint32_t count) { memset(p, 0, count * 4u); }

static inline void add_to_few(int32_t *p, int64_t most) {
  for (int64_t i = 0; i < most; i++) {
    if (i == 5) break;
    p[4 * i] += 14;
  }
}

static inline int32_t length_of(const int32_t *p) {
  char room[(p[3] & 63) + 1];
  return (int32_t)sizeof room;
}

static inline void copy_left(int32_t *p, int n) {
  for (int i = 0; i < n; i++) p[i] = p[i - 1];
}
