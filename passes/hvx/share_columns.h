// What a stencil computes in several columns is computed in one, and shifted to the others.
#pragma once

#include "passes/hvx/values.h"

namespace sluice::hvx {

/// `e` with such work as neighbours of new streams.
Expr share_columns(Values &values, const Expr &e);

}  // namespace sluice::hvx
