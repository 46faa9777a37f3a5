// The plan as a drawing, for Graphviz.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace sluice {

/// `report` is from report_plan().
std::string report_as_dot(const nlohmann::ordered_json &report);

}  // namespace sluice
