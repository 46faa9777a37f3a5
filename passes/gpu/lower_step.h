// The threads of a block share out each step's points, with a barrier before a step that reads
// what an earlier one wrote.
#pragma once

#include "passes/gpu/thread_point.h"
#include "passes/lower/lower_nest.h"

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

class StepWriter : public StepLowering {
 public:
  explicit StepWriter(KernelBuilder &builder) : builder_(builder) {}

  void introduce(Steps steps, Block &block) override;
  void compute(Steps steps, Block &block) override;
  void start_totals(const Step &step, bool is_whole, Block &block) override;
  void open_loop(Steps inside, size_t level, Block &block) override;
  void close_loop(Steps inside, size_t level, For &loop, Block &block) override;

  /// Introduces and computes one step.
  void over_tile(const Step &step, Block &block);
  /// Each thread keeps to its own row, whose index is declared already.
  void along_tile(const Step &step, const Lanes &lanes, Block &block);
  /// Returns the counter of its loop.
  Var along_row(const Step &step, const Lanes &lanes, Block &block);
  /// For a step with no columns.
  Block at_one_point(const Step &step);
  /// A barrier, if any step's tile has been written since the last.
  void synchronize(Block &block);

 private:
  /// Returns what is left of the step's value once that which is the same for the tile is declared.
  Expr hoist(const Step &step, Block &block);
  /// `work` gets one of the step's totals, and its part if it has one.
  [[nodiscard]] For at_each_total(const Step &step,
                                  llvm::function_ref<Block(const Expr &, const Expr &)> work) const;
  /// At the right level, puts a loop over chunks of a long sum around `loop`.
  void add_in_chunks(Steps inside, size_t level, For &loop) const;
  /// Puts the points that the threads have in a queue into a slice's tile.
  void copy_centre(const Step &slice, const Step &queue, Block &block) const;
  void fill_border(const Step &step, const BorderFill &fill, Block &block);

  KernelBuilder &builder_;
  std::set<ArrayId> unsynchronized_;
  /// Those of operands that are in registers so far. They go before the next barrier.
  Block operand_stores_;
  /// For the totals of long sums: those of the chunk at hand, which are plain.
  std::map<const Step *, Var> parts_;
};

/// A loop along the row that takes every `lanes.segments`th piece of length `piece`.
For loop_along_row(const Var &var, const Expr &offset, const Expr &piece, const Expr &end,
                   const Lanes &lanes, Block body);

}  // namespace sluice
