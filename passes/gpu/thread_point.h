// Where a GPU thread is in a step's part of the tile, and so where the elements that it uses are.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

inline Expr thread_index() { return make({.op = Op::ThreadIndex}); }

class ThreadPoint {
 public:
  ThreadPoint(KernelBuilder &of_kernel, const Step &own) : builder(of_kernel), step(own) {}

  /// `root` with its Loads and Reads as elements.
  [[nodiscard]] Expr locate(const Expr &root) const;
  /// Where in a staged tile `index` is, along one of that tile's axes.
  [[nodiscard]] Expr subscript(const Step &staged, const StepAxis &axis, const Expr &index) const;
  /// Which slice of a queue `read` is of. The newest is the last.
  [[nodiscard]] Expr age_in_queue(const Step &queue, const Expr &read) const;
  /// The index along `axis` of the first point that `of` covers in the block's tile.
  [[nodiscard]] Linear tile_begin(const Step &of, const StepAxis &axis) const;
  /// Conditions, each at least 0, for the points from `least` to `most` to be needed along `axis`.
  [[nodiscard]] std::vector<Linear> needed(const StepAxis &axis, const Linear &least,
                                           const Linear &most) const;
  /// The step's axes that the threads share, in the order of its loops.
  [[nodiscard]] std::vector<const StepAxis *> shared_axes() const;
  /// `body` in unrolled loops over those of the step's Fixed axes that `e` uses.
  [[nodiscard]] Block over_channels(const Expr &e, Block body) const;

  KernelBuilder &builder;
  const Step &step;
  /// The thread's first point along each of the nest's axes that the threads share, counted from
  /// the first that the step covers.
  std::map<size_t, Expr> places;
  /// Which of the thread's running totals is this point's.
  Expr slot;
};

/// How far before the tile's start a step's part of it begins, along one of its axes.
int64_t origin_of(const Step &step, const StepAxis &axis);
/// Whether each of `values` is at least 0. Null if there are none.
Expr all_nonnegative(const std::vector<Linear> &values);
For unrolled_loop(const Var &counter, Block body);
/// The same up to `end`, which is a constant to the target's compiler.
For unrolled_loop(const Var &counter, const Expr &end, Block body);
/// Has the block's threads share out the values of `number` below `count`, which is a constant, in
/// unrolled turns. A turn's loads then need not wait for those of the one before.
For in_turns(const KernelBuilder &builder, const Var &turn, const Var &number, const Expr &count,
             Block body);
/// The counter for those turns.
Var turn_counter(const KernelBuilder &builder, const Expr &count);
/// Has the block's threads share out the points of the Fixed axes among `axes`.
For shared_out(const KernelBuilder &builder, const std::vector<StepAxis> &axes, Block body);

}  // namespace sluice
