// Plans, as `explain` reports them.
#pragma once

#include <nlohmann/json.hpp>

#include "emit/report/report.h"
#include "tests/support/support.h"

namespace sluice::testing {

using Json = nlohmann::ordered_json;

inline Json plan_of(const Compilation &compilation, std::string_view target_name) {
  const Module module = compilation.lower(target(target_name));
  return report_plan(module.program, module.pipelines.back(), target(target_name), {});
}

/// The last kernel that computes the stage, or null.
inline Json kernel_of(const Json &plan, const std::string &stage) {
  Json found;
  for (const Json &kernel : plan["kernels"]) {
    if (std::ranges::count(kernel["stages"], Json(stage)) != 0) found = kernel;
  }
  return found;
}

inline std::string placement_of(const Json &plan, const std::string &stage) {
  Json kernel = kernel_of(plan, stage);
  for (const Json &placement : kernel["placements"]) {
    if (placement["stage"] == stage) return placement["kind"];
  }
  return "absent";
}

}  // namespace sluice::testing
