#include "host.h"

#include <stdatomic.h>
#include <time.h>

int32_t read_counter(counter handle) { return *handle; }

int32_t meet(int32_t callers) {
  static atomic_int arrived;
  arrived++;
  for (const time_t start = time(NULL); arrived < callers;) {
    if (time(NULL) > start + 60) return 0;
  }
  return 1;
}
