// A library whose constants and types depend on how it is configured.
#include <stdint.h>

#ifndef NOBODY
#define NOBODY -2
#endif
#ifndef ANY_TAG
#define ANY_TAG 1 | 2
#endif
#ifndef MODE_START
#define MODE_START 5
#endif
#ifndef SHIFT
#define SHIFT 3
#endif
#ifndef GAIN
#define GAIN 0.1
#endif
#ifndef STEP
#define STEP 2
#endif
#ifndef MARGIN
#define MARGIN 4
#endif
#ifndef REAL
#define REAL float
#endif
#ifndef SAMPLE
#define SAMPLE int16_t
#endif
#ifndef TAPS
#define TAPS 3
#endif

enum mode { mode_fast = MODE_START };
typedef REAL real;
typedef struct {
  int count;
  SAMPLE *samples;
  float taps[TAPS];
} signal_t;

static inline int32_t stepped(int32_t value) { return value & STEP; }

static inline void clear_margin(real *values) {
  for (int i = 0; i < MARGIN; i++) values[i] = 0;
}

static inline void send(int32_t *received, int peer, int tag, enum mode how) {
  *received = 10000 * (int)how + 100 * peer + tag;
}
