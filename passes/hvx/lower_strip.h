// A strip of rows as vector loops, one for each stage that is kept in a line buffer.
#pragma once

#include "passes/hvx/workspace.h"

namespace sluice::hvx {

/// Throws Obstacle if there is no such kernel.
void lower_strip(Workspace &workspace, bool needs_byte_lanes);

}  // namespace sluice::hvx
