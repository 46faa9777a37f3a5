// On `hvx`, a kernel is all vector code or all scalar, so fusion keeps the two kinds of work apart.
#pragma once

#include "ir/nest.h"

namespace sluice {

// These tell only what is plain before instructions are selected.

bool needs_scalars(const Program &program, const Array &stage);
bool needs_scalars(const Program &program, const Group &group);
/// Whether vector code can load or store its elements.
bool fits_lanes(const Program &program, Type type);

}  // namespace sluice
