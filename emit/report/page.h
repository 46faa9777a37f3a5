// `explain --format html`: one page that needs no other file.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "emit/report/listing.h"

namespace sluice {

/// `report` is from report_plan().
std::string report_as_page(const nlohmann::ordered_json &report, const Listing &listing);

}  // namespace sluice
