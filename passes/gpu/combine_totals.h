// Each thread has a part of its row's totals. These put the parts together.
#pragma once

#include "passes/gpu/lower_step.h"

namespace sluice {

/// The threads of a block that share some totals.
class Exchanger {
 public:
  /// `count` neighbours share them or, with `columns`, the threads that are that far apart.
  Exchanger(KernelBuilder &builder, Combiner totals, Expr count, Expr columns = nullptr);

  /// Leaves every one with the totals of all. The order is fixed, so floats repeat exactly.
  void combine(Block &block);
  /// Does that for a single total, and returns what the threads before this one had of it.
  Expr scan();

 private:
  /// The shared memory for each of the values, if that is needed.
  const std::map<Var, Var> &memory();
  Expr call_for(Combiner::Part part, bool is_scan);

  KernelBuilder &builder_;
  Combiner totals_;
  Expr count_;
  Expr columns_;
  std::map<Var, Var> memory_;
};

}  // namespace sluice
