// Tables that are too large for a device's constant memory, and functions that read them.
#include <stdint.h>

#define FOUR(n) (n), (n) + 3, (n) + 5, (n) + 11
#define SIXTEEN(n) FOUR(n), FOUR((n) + 20), FOUR((n) + 40), FOUR((n) + 60)
#define ROW(n) {SIXTEEN(n), SIXTEEN((n) + 100), SIXTEEN((n) + 200), SIXTEEN((n) + 300)}

/// 128 KiB, and 64 KiB and one element.
static const int64_t wide[256][64] = {ROW(1), ROW(1000), [255] = ROW(70000)};
static const int64_t line[8193] = {SIXTEEN(9), [8192] = 77};
static const uint8_t few[4] = {FOUR(2)};

static inline int64_t from_wide(uint8_t i) { return wide[i][i % 64] + few[i & 3]; }
static inline int64_t last_of_line(void) { return line[sizeof line / sizeof line[0] - 1]; }
static inline int64_t from_both(uint8_t i) { return from_wide(i) * line[i & 15] + last_of_line(); }

static inline int64_t from_own(uint8_t i) {
  static const int64_t own[8200] = {SIXTEEN(4), [8199] = 5};
  return own[i & 15] + own[8199];
}

static inline int64_t sum_of_two(const int64_t *pair) { return pair[0] + pair[1]; }
static inline int64_t through_pointers(uint8_t i) {
  const int64_t *row = wide[i];
  return sum_of_two(&row[i & 31]) - sum_of_two(line + (i & 7));
}
static inline int64_t through_two_kinds(uint8_t i) {
  const int64_t own[2] = {i, 1};
  return sum_of_two(own) + sum_of_two(wide[i]);
}
