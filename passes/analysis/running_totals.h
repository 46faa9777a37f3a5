// Recurrences that only combine a term with the value before it.
#pragma once

#include "ir/program.h"

namespace sluice {

struct RunningTotal {
  Reduction reduction = Reduction::Sum;
  Expr previous;
  /// In the array's type.
  Expr term;
};

/// Takes apart what a recurrence stores, if the order in which it combines is free.
std::optional<RunningTotal> running_total_in(const Array &array, const Expr &stored,
                                             llvm::function_ref<bool(const Expr &)> is_previous);

/// The same for the body of a loop that stores integers one after another along an axis, and has
/// read from `own` only the element that it stores and the one before. The term keeps the Lets.
std::optional<RunningTotal> running_total_along(const Array &array, ArrayId own, const Expr &body,
                                                const ReductionRange &steps, size_t axis);

}  // namespace sluice
