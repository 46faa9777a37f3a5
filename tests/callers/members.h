#include <stdint.h>

typedef struct {
  int32_t rows, columns, first;
  int32_t *cells;
  int32_t *spare;
} sheet;
