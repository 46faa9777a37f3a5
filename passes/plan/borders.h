// Borders as ordinary arithmetic on indices.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// Whether the array's border can apply to `read` at some point of `step`.
bool may_cross_border(const Program &program, const Group &group, const Step &step,
                      const Expr &read);

/// The value of `read`, given `inside`, which gives the array's value at indices that are in range.
Expr with_border(const Program &program, const Group &group, const Step &step, const Expr &read,
                 const std::function<Expr(const Exprs &)> &inside);

}  // namespace sluice
