// On a GPU, a long reduction becomes one more axis of its kernel. The threads of a block share it,
// and whatever else has that shape can be computed on the way.
#pragma once

#include "passes/analysis/footprint.h"

namespace sluice {

/// The axis that a reduction would become.
struct SharedRange {
  Expr length;
  /// Whether neighbouring points, and not neighbouring terms, are side by side in memory.
  bool runs_down = false;
};

/// For the stage's first reduction that threads would share.
std::optional<SharedRange> shared_range_of(const Program &program, const Array &stage);
/// Whether a Reduce node over a constant range goes along the whole of an array's rows.
bool spans_short_rows(const Program &program, const Expr &reduction);

/// Gives a group a step after each row, as yet with no output.
void add_finish(Group &group);
/// Turns the reductions of the group's last step into totals, where that suits them.
void share_rows(const Program &program, Group &group);

/// The stage as a value for each of the group's rows, if it is a reduction along them.
std::optional<RowStage> row_stage_for(const Program &program, const Group &group, ArrayId id,
                                      const std::vector<Use> &uses, const Target &target);
void add_row_stage(Group &group, RowStage stage);

/// Whether a Reduce node combines the totals of rows in a way that atomics can.
bool can_gather(const Program &program, const Expr &reduction, const Target &target);
/// For a scalar that is such a reduction, and starts at 0 in 32 bits or more: its terms, as a
/// stage.
std::optional<Array> gathered_terms(const Program &program, const Array &stage,
                                    const Target &target);

}  // namespace sluice
