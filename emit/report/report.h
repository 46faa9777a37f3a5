// `explain`: a pipeline's plan, for programs and for people.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "ir/kernel.h"
#include "ir/reference/interpreter.h"
#include "ir/target.h"

namespace sluice {

/// A transfer has a byte count if `known` holds all that its shape depends on.
nlohmann::ordered_json report_plan(const Program &program, const LoweredPipeline &lowered,
                                   const Target &target, const EntryValues &known);
/// The same report as text.
std::string report_as_text(const nlohmann::ordered_json &report);
/// What follows "it", for a kernel's `bound`.
std::string bound_as_text(const nlohmann::ordered_json &bound);

}  // namespace sluice
