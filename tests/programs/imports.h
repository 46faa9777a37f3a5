#include <math.h>

#include "include/units.h"

static const int16_t weights[2][3] = {{1, -2, 3}, {4, 5, -6}};
static const float offset = 0.25f;

// C's division truncates, where the language's rounds down.
static inline count toward_zero(count v) { return v / SCALE; }

static inline count digits(count v) {
  static const int8_t extra[2] = {0, 3};
  count n = 0;
  for (; v != 0; v /= 10) n += TWICE(weights[n & 1][0] > 0);
  switch (n) {
    case 0: return DARK;
    case 2: return DIM;
    default: return toward_zero(n * SCALE) + BRIGHT + extra[n & 1];
  }
}

static inline float soften(float v) { return sqrtf(fabsf(v) + offset); }

typedef struct {
  int32_t rows, columns;
  struct {
    int32_t top;
    float gain;
  } window;
  float taps[3];
  float *samples;
  const uint8_t *mask;
  double *unused;
} grid;
