// Each thread has a part of its row's totals. These put the parts together.
#pragma once

#include "passes/gpu/lower_step.h"

namespace sluice {

/// The variables that hold a total: itself, and for a position the best term.
std::vector<Var> variables_of(const RowTotal &total);
void declare_totals(const std::vector<RowTotal> &totals, Block &block);
/// Takes in another part, whose values `other` gives.
void merge_totals(const std::vector<RowTotal> &totals,
                  const std::function<Expr(const Var &)> &other, Block &block);
/// Leaves every thread of a row with the row's totals. The order is fixed, so floats repeat
/// exactly.
void combine_lanes(KernelBuilder &builder, const std::vector<RowTotal> &totals, const Lanes &lanes);

}  // namespace sluice
