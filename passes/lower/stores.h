// An update's stores as statements.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// The step that a Scatter node takes at its target.
Combiner::Part combiner_part_of(const Expr &scatter);
/// Replaces the statements of `block` that evaluate a Store or a Scatter.
void expand_stores(const KernelBuilder &builder, Block &block);

/// A tile's own copy of a scatter's targets, which it adds to memory when it is done.
struct Bins {
  Bins(const KernelBuilder &builder, ArrayId id);

  /// The statement that empties the bin at the axes' point.
  [[nodiscard]] Statement clear() const;
  /// `work`, if the bin at that point has changed. A bin past the array's end never has.
  [[nodiscard]] Statement if_changed(Block work) const;
  /// The scatter of that bin into memory.
  [[nodiscard]] Expr flush() const;

  Expr scatter;
  Expr identity;
  /// Its axes are the sets, if there are several, and then the array's.
  Step step;
  Declaration memory;
};

}  // namespace sluice
