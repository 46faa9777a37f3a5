// The columns of a row where no border applies.
#pragma once

#include "ir/nest.h"
#include "passes/analysis/invariants.h"

namespace sluice {

/// A guard's test that holds on one side of some column, and fails on the other.
struct Fork {
  Expr test;
  /// The Bool that stands for it in the interior's value.
  Var outcome;
  /// The first column of the right side, which may be outside the row.
  Expr column;
  bool holds_on_left = true;
};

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
  std::vector<Fork> forks;
};

/// The column runs from `start` up to `end`. A border that the source writes out counts too: a
/// clamp, a reflection, a remainder, or a test that guards a read. With `may_fork`, a few tests
/// that much of a row may fail are forks instead.
Interior find_interior(const Program &program, const Expr &value, const StepAxis &column,
                       const Expr &start, const Expr &end, const Invariants &invariants,
                       bool may_fork = false);

}  // namespace sluice
