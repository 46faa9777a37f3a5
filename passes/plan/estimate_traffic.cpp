// What each kernel moves to and from memory, if a cache serves the reads of one step that differ
// only in how far they are from its point.
#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "passes/analysis/symbolic.h"
#include "passes/plan/cost_model.h"
#include "passes/plan/passes.h"

namespace sluice {
namespace {

class StepTraffic {
 public:
  StepTraffic(const Plan &plan, Group &group, const Step &step, const Target &target)
      : plan_(plan), group_(group), step_(step), points_(points_in_kernel(group, step, target)) {
    // The tile's own points come from registers.
    if (step.centre) points_.density -= 1;
  }

  void run() {
    walk(step_.value, {});
    if (group_.is_staged(step_) || group_.is_update) return;
    for (const ArrayId id : step_.arrays) add(id, point_of(step_), true, {});
  }

 private:
  void walk(const Expr &e, std::vector<ReductionRange> loops) {
    if (e->op == Op::Reduce) llvm::append_range(loops, ranges_of(e));
    for (const Expr &arg : e->args) walk(arg, loops);
    if (e->op == Op::Load) add(e->array, e->args, false, loops);
    if (is_store(e)) add(e->array, {e->args.begin(), e->args.end() - 1}, true, loops);
  }

  void add(ArrayId id, const Exprs &indices, bool is_write,
           const std::vector<ReductionRange> &loops) {
    if (!plan_.homes.contains(id) || plan_.buffer_of(id).strips) return;
    Traffic traffic{id, is_write, points_.density * bytes_of(plan_.buffer_of(id).type),
                    points_.counts};
    Exprs plane;
    for (const Expr &index : indices) {
      const std::optional<Offset> offset =
          scaled_offset_of(step_, is_index_remap(index->op) ? index->args[0] : index);
      const bool is_tiled = offset && offset->axis != nullptr && offset->axis->is_tiled();
      if (is_tiled) traffic.bytes *= std::ldexp(1.0, offset->zoom);
      plane.push_back(is_tiled ? value_of(offset->axis->var) : index);
    }
    const Expr place = tuple(plane);
    for (const ReductionRange &loop : loops) {
      if (uses(place, loop.var) && is_entry_value(loop.start) && is_entry_value(loop.end))
        traffic.counts.push_back(count_of(loop));
    }
    if (std::ranges::all_of(plane, is_entry_value)) {
      traffic.bytes = bytes_of(plan_.buffer_of(id).type);
      traffic.counts.clear();
    }
    const size_t known = seen_.size();
    add_unique(seen_, read(id, Type::Void, plane, is_write ? Op::Store : Op::Load));
    if (seen_.size() > known) group_.traffic.push_back(std::move(traffic));
  }

  const Plan &plan_;
  Group &group_;
  const Step &step_;
  Points points_;
  Exprs seen_;
};

}  // namespace

void estimate_traffic(Planned &planned, const Target &target) {
  for (PlannedPipeline &own : planned.pipelines) {
    for (Group &group : own.plan.groups) {
      for (const Step *step : group.all_steps())
        StepTraffic(own.plan, group, *step, group.runs_on(target)).run();
    }
  }
}

}  // namespace sluice
