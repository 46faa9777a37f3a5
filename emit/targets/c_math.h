// The functions of f32 that `c` writes out, since a loop that calls the library is not vectorised.
#pragma once

#include "emit/dialect.h"

namespace sluice {

/// Puts them in the place of the library's.
void write_out_math(Dialect &dialect);

}  // namespace sluice
