#include <stdlib.h>

static inline void leave(void) { _Exit(9); }
