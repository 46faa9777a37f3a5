// Loads at places that are computed lane by lane.
#pragma once

#include "passes/hvx/select/selector.h"
#include "passes/hvx/workspace.h"

namespace sluice::hvx {

/// By vlut if the places are few, or else by `along_row` if that gives lanes. Otherwise with a
/// warning.
Lanes look_up(Workspace &workspace, Selector &selector, const Expr &load,
              llvm::function_ref<Lanes()> along_row);

}  // namespace sluice::hvx
