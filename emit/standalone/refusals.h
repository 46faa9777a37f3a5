// What cannot be done without the runtime.
#pragma once

#include "ir/kernel.h"

namespace sluice {

/// Throws InputError, with the reason, for a pipeline that needs it.
void require_no_runtime(const Program &program, const LoweredPipeline &lowered,
                        const Target &target);

}  // namespace sluice
