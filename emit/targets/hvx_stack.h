// How much stack a DSP's thread needs to run a module's pipelines.
#pragma once

#include "ir/kernel.h"

namespace sluice {

/// What sluice_rpc_qurt.h gives a thread unless it is told otherwise.
constexpr int64_t usual_hvx_stack_bytes = 65536;

/// Enough at any optimisation level, and never less than the usual.
int64_t hvx_stack_bytes(const Module &module);

}  // namespace sluice
