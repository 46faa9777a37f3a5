// `sum`, `argmin` and their kind.
#pragma once

#include "frontend/scope.h"

namespace sluice {

Value check_reduction(const ast::Expr &e, Scope &scope);
/// Where an `argmin` or `argmax` is along one range, given where it is along the `earlier` ones.
Value check_position(const ast::Expr &e, const std::vector<Value> &earlier, Scope &scope);

}  // namespace sluice
