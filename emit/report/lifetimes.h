// The report's `lifetimes`: what a call does in order, and when each buffer holds memory.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "ir/kernel.h"
#include "ir/reference/interpreter.h"

namespace sluice {

nlohmann::ordered_json report_lifetimes(const Program &program, const LoweredPipeline &lowered,
                                        const EntryValues &known);

}  // namespace sluice
