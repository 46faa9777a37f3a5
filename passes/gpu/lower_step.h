// The threads of a block share out each step's points, with a barrier before a step that reads
// what an earlier one wrote.
#pragma once

#include "passes/gpu/thread_point.h"

namespace sluice {

/// Where a thread stands in a block that shares rows.
struct Lanes {
  /// The threads to each row.
  Expr count;
  Expr lane;
  /// Its row within the tile, and whether that is in the domain. Null if there is only one.
  Expr row;
  Expr has_row;
  /// How many blocks take turns along the row, and which this is. Null if it has the row alone.
  Expr segments;
  Expr segment;
};

class StepWriter {
 public:
  explicit StepWriter(KernelBuilder &builder) : builder_(builder) {}

  void over_tile(const Step &step, Block &block);
  /// Each thread keeps to its own row, whose index is declared already.
  void along_tile(const Step &step, const Lanes &lanes, Block &block);
  void along_row(const Step &step, const Lanes &lanes, Block &block);
  /// For a step with no columns.
  Block at_one_point(const Step &step);
  /// A barrier, if any step's tile has been written since the last.
  void synchronize(Block &block);

 private:
  /// Returns what is left of the step's value once that which is the same for the tile is declared.
  Expr begin(const Step &step, Block &block);
  void mend(const Step &step, const Mending &mending, Block &block);

  KernelBuilder &builder_;
  std::set<ArrayId> unsynchronized_;
};

/// A loop along the row that takes every `lanes.segments`th piece of length `piece`.
For loop_along_row(const Var &var, const Expr &offset, const Expr &piece, const Expr &end,
                   const Lanes &lanes, Block body);

}  // namespace sluice
