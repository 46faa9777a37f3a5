// How long a loop can be.
#pragma once

#include "ir/kernel.h"

namespace sluice::cpu {

/// By the range of its variable.
inline int64_t most_rounds(const For &loop) {
  return static_cast<int64_t>(loop.var->range.hi - loop.var->range.lo) + 1;
}

}  // namespace sluice::cpu
