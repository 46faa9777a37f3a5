// A recurrence's loop, with the values that it reads back in registers.
#pragma once

#include "ir/kernel.h"

namespace sluice {

/// The last loop of a step's value, or null if it has none.
Expr main_loop(const Expr &e);
Expr without(const Expr &value, const Expr &loop);

/// One iteration of a loop that makes one store.
struct Iteration {
  Block declarations;
  /// Sets the registers. The loop must be known to run.
  Block start;
  Block body;
  /// What the iteration stores once `body` has run, and where.
  Expr value;
  Expr target;
};

Iteration iteration_of(const Program &program, const Expr &body);

/// Like flatten, for the value of an update's step.
void flatten_recurrence(const Program &program, const Expr &value, Block &block);

}  // namespace sluice
