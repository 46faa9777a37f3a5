// A kernel for HVX: vector code if it can be, and otherwise scalar code with a warning.
#pragma once

#include "ir/kernel.h"

namespace sluice::hvx {

/// Also records in the group what is vector code, and why the rest is not.
Kernel lower_group(Module &module, LoweredPipeline &lowered, size_t index, const Target &target);

}  // namespace sluice::hvx
