// The loops that a kernel's steps share, for every target: those of reductions around a tile, and
// the march through it.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// What a target makes of a step's own loops, and what it needs between steps.
class StepLowering {
 public:
  using Steps = std::span<const Step>;

  virtual ~StepLowering() = default;

  /// Goes before `compute`, outside any condition.
  virtual void introduce(Steps steps, Block &block) = 0;
  /// The steps share their loops.
  virtual void compute(Steps steps, Block &block) = 0;
  /// Sets the totals of a step to their first value. With `is_whole`, the march is not around this.
  virtual void start_totals(const Step & /*step*/, bool /*is_whole*/, Block & /*block*/) {}

  /// Goes before one of the nest's loops, outside any condition. `level` loops are around that.
  virtual void open_loop(Steps /*inside*/, size_t /*level*/, Block & /*block*/) {}
  /// May change the finished loop, and add to what goes before it.
  virtual void close_loop(Steps /*inside*/, size_t /*level*/, For & /*loop*/, Block & /*block*/) {}
};

/// Appends all of the kernel's steps to its body. Its tile has been located.
void lower_nest(KernelBuilder &builder, StepLowering &lowering);

}  // namespace sluice
