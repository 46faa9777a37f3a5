// The sizes at which a plan's kernels do all that they can do.
#pragma once

#include "driver/verify/samples.h"
#include "ir/kernel.h"

namespace sluice {

/// An expression of the pipeline's entry values, and the least that it should be.
struct Demand {
  Expr extent;
  int64_t least = 0;
};

struct ShapeGoal {
  /// As in "an interior tile of blur".
  std::string description;
  std::vector<Demand> demands;
  /// Whether other goals reach the same code, so that it is worth only a little work.
  bool is_optional = false;
  bool is_long_reduction = false;

  [[nodiscard]] bool is_met_by(const EntryValues &entry) const;
};

/// `lowered` is `pipeline` as it was planned for `target`.
std::vector<ShapeGoal> shape_goals(const Pipeline &pipeline, const LoweredPipeline &lowered,
                                   const Target &target);

/// Grows the sizes in `entry` that are not given, until they meet `goal` and pass the pipeline's
/// checks. The demands that no size can meet are taken out of `goal`.
std::optional<EntryValues> grown_to_meet(ShapeGoal &goal, const Pipeline &pipeline,
                                         const Givens &givens, EntryValues entry);

}  // namespace sluice
