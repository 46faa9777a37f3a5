// Operations that HVX lacks, in terms of those that it has.
#pragma once

#include "passes/hvx/values.h"

namespace sluice::hvx {

/// Throws Obstacle if there is no way.
Expr expand(const Expr &e, Values &values);

}  // namespace sluice::hvx
