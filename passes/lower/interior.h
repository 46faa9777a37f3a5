// The columns of a row where no border applies.
#pragma once

#include "ir/nest.h"
#include "passes/analysis/invariants.h"

namespace sluice {

struct Interior {
  /// The step's value there, without its borders along the row.
  Expr value;
  /// The columns from `start` up to `end`, which may be none. Both are null if nothing was removed.
  Expr start;
  Expr end;
  /// Whether some rows have no interior at all, because they are in a constant border.
  bool depends_on_row = false;
  /// If the other rows are all interior: the test for those.
  Expr rows_inside;
};

/// The column runs from `start` up to `end`. A border that the source writes out counts too: a
/// clamp, a reflection, a remainder, or a test that guards a read.
Interior find_interior(const Program &program, const Expr &value, const StepAxis &column,
                       const Expr &start, const Expr &end, const Invariants &invariants);

}  // namespace sluice
