// A loop of a recurrence, with what it reads back in registers. What is left for it to load does
// not depend on its stores, so a GPU can ask for that many iterations ahead.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

struct Sweep {
  struct Load {
    /// What `body` calls it.
    Var var;
    Expr value;
  };
  ReductionRange range;
  /// They hold values from one iteration to the next.
  std::vector<Var> registers;
  /// Sets the registers, and stores what is left in them. The loop must be known to run.
  Block start;
  Block ending;
  /// They may come any number of iterations early.
  std::vector<Load> loads;
  Block body;
  /// Those of the Store nodes in `body` that may come any number of iterations late.
  Exprs stores;
};

/// The ends of its range are declared in `before`, if they need that.
Sweep sweep_of(const KernelBuilder &builder, const Expr &loop, Block &before);

/// Appends the statements of an update's point, for one thread that goes through its loops.
void lower_sweeps(KernelBuilder &builder, const Expr &value, Block &block);

}  // namespace sluice
