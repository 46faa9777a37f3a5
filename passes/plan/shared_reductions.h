// On a GPU, a long reduction becomes one more axis of its kernel. The threads of a block share it,
// and whatever else has that shape can be computed on the way.
#pragma once

#include "passes/analysis/footprint.h"
#include "passes/analysis/shared_ranges.h"

namespace sluice {

/// Gives a group a step after each row, as yet with no output.
void add_finish(Group &group);
/// Turns the reductions of the group's last step into totals, where that suits them.
void share_rows(const Program &program, Group &group);

/// The stage as a value for each of the group's rows, if it is a reduction along them.
std::optional<RowStage> row_stage_for(const Program &program, const Group &group, ArrayId id,
                                      const std::vector<Use> &uses, const Target &target);
void add_row_stage(Group &group, RowStage stage);

}  // namespace sluice
