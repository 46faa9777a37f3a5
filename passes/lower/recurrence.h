// The loops of a recurrence.
#pragma once

#include "ir/nest.h"

namespace sluice {

/// The last loop of a step's value, or null if it has none.
Expr main_loop(const Expr &e);
Expr without(const Expr &value, const Expr &loop);
/// The statements and the loops that a point of an update goes through, in order.
Exprs items_of(const Expr &value);
/// Whether `e` is a loop of stores with one range that may be long.
bool is_sweep(const Expr &e);
/// Whether the plan has the sweeps go through shared memory, a piece of each line at a time.
bool has_sweeps_around_tile(const Group &group);

}  // namespace sluice
