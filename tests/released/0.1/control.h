#include <stdint.h>

enum { ROUNDS = 3 };

typedef struct {
  int32_t rows, columns;
  int32_t *cells;
} grid;

static inline int32_t halved(int32_t v) { return v / 2; }

static inline void swap_ends(int32_t *row, int32_t length) {
  const int32_t first = row[0];
  row[0] = row[length - 1];
  row[length - 1] = first;
}
