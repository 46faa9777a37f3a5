#include <stdint.h>

#define GAIN 2

typedef struct {
  struct {
    int32_t rows;
    int32_t columns;
  } size;
  const uint8_t *pixels;
} frame;

static inline int32_t amplify(int32_t v, int32_t gain) { return v * gain; }
