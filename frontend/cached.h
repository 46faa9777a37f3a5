// `cached let`.
#pragma once

#include "frontend/builder.h"

namespace sluice {

/// Defines `stage` apart from the rest of the pipeline, with its own copies of the stages it reads.
/// In a callee whose arguments do not allow that, it is a plain stage.
ArrayId define_cached(Array stage, Builder &builder);

}  // namespace sluice
