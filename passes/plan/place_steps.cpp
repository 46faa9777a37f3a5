// Fusion adds each step at the front of its kernel. Those that share a loop must be neighbours.
#include <llvm/ADT/STLExtras.h>

#include "ir/sorting.h"
#include "passes/plan/fast_memory.h"
#include "passes/plan/passes.h"

namespace sluice {
namespace {

void place(Group &group, const Target &target) {
  // What is in no loop comes first, and then a reduction's loop, whose totals the rest may read.
  const auto turn_of = [&](const Step &step) {
    if (step.computed_in.empty()) return std::pair(0, size_t{0});
    return group.nest.is_reduction(step.computed_in[0]) ? std::pair(1, step.computed_in.size())
                                                        : std::pair(2, step.computed_in.size());
  };
  sort_by(llvm::drop_end(group.steps), turn_of);
  for (Step &step : llvm::drop_end(group.steps)) {
    step.memory = target.is_gpu && step.is_private() ? Step::Memory::Registers : Step::Memory::Fast;
    step.ring = ring_slices(group, step, target);
  }
  for (RowStage &stage : group.row_stages) stage.result.memory = Step::Memory::Registers;
}

}  // namespace

void place_steps(Planned &planned, const Target &target) {
  for (PlannedPipeline &each : planned.pipelines) {
    for (Group &group : each.plan.groups) place(group, group.runs_on(target));
  }
}

}  // namespace sluice
