// The IR's invariants.
#pragma once

#include "ir/kernel.h"

namespace sluice {

/// Checks the types and scopes of the program, and of the plans and kernels made so far.
/// Throws InternalError at the first fault.
void verify(const Program &program);
void verify(const Planned &planned);
void verify(const Module &module);

}  // namespace sluice
