// Loads at places that are computed lane by lane.
#pragma once

#include "passes/hvx/select/selector.h"
#include "passes/hvx/workspace.h"

namespace sluice::hvx {

/// By vlut if the places are few, and otherwise with a warning.
Lanes look_up(Workspace &workspace, Selector &selector, const Expr &load);

}  // namespace sluice::hvx
