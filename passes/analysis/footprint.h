// Where the steps of a kernel read an array, relative to the tile.
#pragma once

#include "passes/analysis/offsets.h"

namespace sluice {

/// A last axis this short is a pixel's channels, not a row.
constexpr int64_t most_channels = 4;

/// A read of an array by one step. Equal reads count once.
struct Use {
  const Step *step = nullptr;
  Expr read;
  /// How often reductions repeat it at each point of the step.
  double repeats = 1;
  bool is_guarded = false;
  /// Further places under a guard where it stands. Inlining may need a copy for each.
  size_t guarded_again = 0;
};

std::vector<Use> uses_of(const Group &group, ArrayId array);

/// Whether `index` is from 0 to `extent` - 1 at every point of `step`.
bool stays_inside(const Program &program, const Group &group, const Step &step, const Expr &index,
                  const Expr &extent);
/// Such as "_left2", or nothing for 0.
std::string distance_word(int64_t distance, std::string_view before, std::string_view after);
/// Words for where `indices` point, such as "_above_left". Empty at the step's own point.
std::string position_suffix(const Step &step, const Exprs &indices);

/// An axis that is known by `name`, with the range that it has over all tiles. With no `end`, it
/// gets that of the group's domain, plus its halo.
StepAxis make_axis(const Group &group, const std::string &name, StepAxis axis);

}  // namespace sluice
