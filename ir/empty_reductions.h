// What a reduction gives when it has no term.
#pragma once

#include "ir/expr.h"

namespace sluice {

/// The IR's minimum and maximum of floats start from NaN, which they ignore. With no term at all,
/// the language's give an infinity.
Expr with_empty_case(const Expr &e);
/// Whether `e` is the choice that `with_empty_case` adds. It says no more than the ranges do.
bool is_empty_case(const Expr &e);

}  // namespace sluice
