// A C compiler vectorises a choice between two values, but not always a load under a test.
#pragma once

#include "passes/analysis/invariants.h"
#include "passes/analysis/place.h"
#include "passes/lower/interior.h"
#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// A Tuple of the Lets that go before the loop from `start` to `end`, and a step's value in which a
/// row of a constant border is loaded from the nearest row that exists, and then replaced. Null if
/// any load would still be under a test.
Expr with_unguarded_rows(const Program &program, const Step &step, const Expr &value,
                         const Expr &start, const Expr &end, const Invariants &along_row);

/// What is known at each point of `axes` that is in an interior along `along`, in the loops of
/// `step`.
Place place_of(const Program &program, const Step &step, std::span<const StepAxis> axes,
               const Var &along, const Interior &interior);
/// `value` with plain choices for the guards whose operands are safe anywhere in `place`.
Expr without_idle_guards(const KernelBuilder &builder, const Place &place, const Expr &value);

/// What is the same all along the row, in the test of a choice that has a read along it. Or null.
/// With `takes_any` false, only in a guard.
Expr fixed_test_of_reads(const Expr &value, const Var &column, const Invariants &along_row,
                         bool takes_any);
/// `value` where that test is known to hold, or to fail.
Expr with_outcome(const Program &program, const Expr &value, const Expr &test, bool holds);

}  // namespace sluice::cpu
