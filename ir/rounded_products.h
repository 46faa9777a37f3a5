// A C compiler may fuse a multiplication into an addition, and chooses anew at each place. So that
// a stage has one value at a point, its products are rounded wherever it could choose twice.
#pragma once

#include "ir/kernel.h"

namespace sluice {

/// Rounds each product of the stage that an addition could take, in the functions that it calls
/// too. `is_value_added` says whether a reader may add the stage's own value.
void round_products(Program &program, ArrayId stage, bool is_value_added = true);
/// Whether round_products could change `e`.
bool has_fusable_product(const Expr &e);
/// Whether an addition could take a read of the stage in `e`, given whether one could take `e`.
bool adds_read_of(const Expr &e, ArrayId stage, bool is_value_added);
/// Rounds each product that has a name and several uses. nvcc would fuse it into some of them.
void round_shared_products(const Program &program, Block &body);

}  // namespace sluice
