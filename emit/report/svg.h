// The stage graph, as an SVG element that is also a whole picture by itself.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "emit/report/listing.h"

namespace sluice {

/// `report` is from report_plan(). Stages and kernels link to the listing's lines.
std::string report_as_svg(const nlohmann::ordered_json &report, const Listing &listing);

}  // namespace sluice
