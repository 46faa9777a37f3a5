#include <math.h>

static inline float soft(float v) { return v / (1.0f + fabsf(v)); }

static inline float series(float v) {
  float sum = 0.0f;
  for (int i = 0; i < 4; i++) sum = sum * v + 1.0f;
  return sum;
}

static inline float wave(float v) { return 2.0f * sinf(v); }

static inline float swell(float v) { return wave(v) + 3.0f; }

static inline int digits(unsigned v) {
  int count = 0;
  for (; v > 0; v /= 10) count++;
  return count;
}
