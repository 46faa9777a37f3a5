// A step that only copies a box of an array to shared memory is one call.
#pragma once

#include "passes/gpu/thread_point.h"

namespace sluice {

/// A call that does the whole step, or null if it is more than such a copy.
Expr load_tile(const ThreadPoint &point, const Expr &value);

}  // namespace sluice
