#include <stdint.h>

#define SCALE (1 << 3)
#define TWICE(v) ((v) * 2)
typedef int32_t count;
typedef enum { DARK, DIM = 5, BRIGHT } shade;
