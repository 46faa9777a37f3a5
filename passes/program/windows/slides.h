// Whether neighbouring points of a stage share the terms of their windows.
#pragma once

#include "ir/program.h"

namespace sluice {

/// Whether `e` depends on the two variables only through their sum.
bool slides(const Expr &e, const Var &position, const Var &offset);
/// The points of a stage that may be read.
Box region_of(const Array &stage);

}  // namespace sluice
