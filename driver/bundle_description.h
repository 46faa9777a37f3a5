// What a bundle knows of a pipeline's calls. The other end is harness/bundle_calls.py.
#pragma once

#include <nlohmann/json.hpp>

#include "driver/commands.h"
#include "driver/run/inputs.h"

namespace sluice {

struct BundleDescription {
  /// The parameters, the small calls with `ref`'s results, and the sizes that are timed.
  nlohmann::ordered_json json;
  /// The small calls' arrays, which `json` has the places of.
  std::string arrays;
};

BundleDescription describe_calls(const Compilation &compilation, const Options &options,
                                 const Linkage &linkage);

}  // namespace sluice
