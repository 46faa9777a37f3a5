#include <stdint.h>

typedef struct {
  struct {
    int32_t first;
  } range;
  int32_t count;
  float *data;
  float weights[2];
  float *spare;
} samples;

typedef const int32_t *counter;

int32_t read_counter(counter handle);
/// Returns once `callers` threads are inside it, or with 0 if they do not come.
int32_t meet(int32_t callers);
