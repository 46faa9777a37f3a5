// Whether a finished plan does what a line of a schedule asks. A line takes effect only if the plan
// would not do so anyway, and none is ignored in silence.
#pragma once

#include "ir/plan.h"

namespace sluice {

/// False where in doubt.
bool is_honoured(const Program &program, const PlannedPipeline &planned, const Directive &line,
                 const Target &target);
/// Throws InputError for a line that was in force, and that the plan does not honour.
void check_line(const Program &program, const PlannedPipeline &planned, const Directive &line,
                const Target &target);

/// How the innermost loop over one of the output's axes runs, and how many points a thread takes.
Mapping mapping_of(const Group &group, const StepAxis &axis);
int64_t share_of(const Group &group, const StepAxis &axis);
/// Whether a thread keeps a block of totals in registers.
bool has_register_block(const Group &group);

/// A loop of a reduction or a recurrence.
struct InnerLoop {
  Var var;
  Mapping mapping = Mapping::Serial;
  /// How many values each iteration takes, if it goes around the whole tile. Otherwise 0.
  int64_t split = 0;
};
std::vector<InnerLoop> inner_loops_of(const Group &group, const Target &target);

}  // namespace sluice
