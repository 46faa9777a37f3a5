// Where several blocks share a reduction, each leaves its part in scratch memory. They are combined
// in a fixed order, so floats repeat exactly.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

class Parts {
 public:
  /// Gives the kernel its scratch memory, for `most_segments` blocks that each have `rows` totals.
  Parts(KernelBuilder &builder, Combiner totals, const Expr &rows);

  [[nodiscard]] Block store(const Expr &slot) const;
  /// Takes the parts from `first` up to `end` into the totals. `slot_of` gives a part's slot.
  [[nodiscard]] For merge(const Expr &first, const Expr &end, const Expr &stride,
                          const Rewriter &slot_of) const;
  /// Sets the totals to what they started as.
  [[nodiscard]] Block restart() const;

 private:
  [[nodiscard]] Expr element_for(const Var &var, Expr slot) const;

  Combiner totals_;
  std::vector<Var> values_;
  Var scratch_;
};

/// Whether the last block to finish can combine the parts. OpenCL promises no order between
/// work-groups, and so needs another kernel.
inline bool last_block_finishes(const Target &target) { return target.id == Target::Id::Cuda; }
/// Returns from the kernel, in all but the last to come of the `blocks` that share `counter`.
Block leave_unless_last(KernelBuilder &builder, const Expr &counter, const Expr &blocks);
/// Makes the builder's kernel, a copy of the first before that had a body, the one that follows it.
void follow_parts(KernelBuilder &builder);
/// `count`, or 0 in a call that has one segment.
Expr if_split(const Expr &segments, const Expr &count);

}  // namespace sluice
