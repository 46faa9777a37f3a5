// Puts an expression in the form that selection takes. Lets become bindings, loads along a row
// become streams, and nothing needs a guard, since vector code computes both sides of a choice.
#pragma once

#include "passes/hvx/sources.h"

namespace sluice::hvx {

/// One of the points that a round computes: a row of the pass, or a channel.
struct Instance {
  Expr value;
  /// These end the names of its own values; the second only where another channel has the name.
  std::string row_suffix;
  std::string channel_suffix;
  /// Whether it may be past the last row.
  bool is_spare = false;
};

/// Also opens the sources. A Load that is left has `guards` set if it may be out of range.
Exprs bind_instances(Workspace &workspace, Values &values, const Frame &frame, Sources &sources,
                     const std::vector<Instance> &instances);

}  // namespace sluice::hvx
