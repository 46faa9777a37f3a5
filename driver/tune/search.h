// The order in which plans are tried.
#pragma once

#include "driver/tune/trials.h"

namespace sluice {

struct SearchResult {
  /// Those of the best plan, which is the default if there are none.
  Schedule lines;
  /// How many had code of their own.
  int64_t plans = 0;
};

/// Changes the best plan a line at a time, and then two at a time, until nothing gains, a limit of
/// `options` is reached or an Interruption comes. Each plan gets a line in `progress`.
SearchResult search_plans(Trials &trials, const Options &options, std::ostream &progress);

}  // namespace sluice
