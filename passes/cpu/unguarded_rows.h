// A C compiler vectorises a choice between two values, but not always a load under a test.
#pragma once

#include "ir/plan.h"
#include "passes/analysis/invariants.h"

namespace sluice::cpu {

/// A Tuple of the Lets that go before the loop from `start` to `end`, and a step's value in which a
/// row of a constant border is loaded from the nearest row that exists, and then replaced. Null if
/// any load would still be under a test.
Expr with_unguarded_rows(const Program &program, const Step &step, const Expr &value,
                         const Expr &start, const Expr &end, const Invariants &along_row);

/// The test of a choice that has a read along the row, but is the same all along it. Or null.
Expr fixed_test_of_reads(const Expr &value, const Var &column, const Invariants &along_row);
/// `value` where that test is known to hold, or to fail.
Expr with_outcome(const Expr &value, const Expr &test, bool holds);

}  // namespace sluice::cpu
