// Operations that HVX lacks, in terms of those that it has.
#pragma once

#include "ir/value_ranges.h"

namespace sluice::hvx {

/// A Div or Mod as multiplies and shifts. Throws Obstacle unless it is by a suitable constant.
Expr expand_division(const Expr &e, Ranges &ranges);
/// A SatCast as a clamp and a Cast.
Expr expand_saturation(const Expr &e, Ranges &ranges);

}  // namespace sluice::hvx
