#include "passes/plan/cost_model.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <bit>

#include "passes/analysis/offsets.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"
#include "passes/tuning/gpu.h"
#include "passes/tuning/tuning.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// Below this, an image is as a level of a pyramid, whose launch is charged in proportion.
constexpr double least_charged_points = 512 * 512;

bool leaves_inner_loop(const Use &use, const Target &target) {
  return !use.is_guarded && use.repeats == 1 && !contains(use.read, [&](const Expr &node) {
    if (node->op != Op::Variable || node->vars[0]->is_entry) return false;
    const auto axis = std::ranges::find(use.step->axes, node->vars[0], &StepAxis::var);
    return axis == use.step->axes.end() ||
           (axis->role != Role::Outer && (axis->role != Role::Row || target.is_gpu));
  });
}

/// What is the same for all of a point's channels is computed before the loop over them.
double channels_sharing(const Use &use, const Target &target) {
  if (target.selects_vectors || use.is_guarded || use.repeats != 1) return 1;
  double channels = 1;
  for (const StepAxis &axis : use.step->axes) {
    if (axis.role != Role::Fixed) continue;
    if (uses(use.read, axis.var)) return 1;
    channels *= static_cast<double>(axis.halo() + 1);
  }
  return channels;
}

/// Whether the output is likely to go in runs, with no channels to take the place of rows.
bool may_take_stacks(const Program &program, const Group &group) {
  const Step &output = group.output();
  const auto is_irregular = [&](const Expr &e) {
    if (e->op != Op::Read || e->args.empty() || program[e->array].kind == Array::Kind::Table)
      return e->op == Op::Scatter;
    return !std::ranges::all_of(
        e->args, [&](const Expr &index) { return offset_of(output, index).has_value(); });
  };
  return output.axis(Role::Row) != nullptr && output.axis(Role::Fixed) == nullptr &&
         group.nest.loops.empty() && !group.takes_whole_rows() &&
         !program[group.result].is_recurrence && !has_long_reduction(output.value) &&
         !contains(output.value, is_irregular);
}

}  // namespace

double density_of(const Group &group, const Step &step, const Target &target) {
  const bool is_tiled = std::ranges::any_of(step.axes, &StepAxis::is_tiled);
  const bool is_table = !is_tiled && step.axis(Role::Fixed) != nullptr;
  double density = 1;
  for (const StepAxis &axis : group.output().axes) {
    if (axis.role == Role::Fixed) density /= static_cast<double>(axis.halo() + 1);
    if (!axis.is_tiled() || step.axis_along(axis.along) != nullptr) continue;
    // A step before or after a row has one value for all of it.
    density /= !is_table && group.takes_whole_rows()
                   ? typical_points({group.nest.domain[axis.along]})
                   : static_cast<double>(group.nest.tile(axis.along));
  }
  for (const StepAxis &axis : step.axes) {
    const bool may_narrow =
        axis.role == Role::Column && !target.is_gpu && !group.is_given(Role::Column);
    const int64_t extent = !axis.is_tiled() ? 1
                           : may_narrow     ? tuning_of(target).least_tile_width
                                            : group.nest.tile(axis.along);
    density *= static_cast<double>(axis.zoomed(extent) + axis.halo()) / static_cast<double>(extent);
  }
  if (group.is_in_reduction(step))
    density *= points_of(reduce(Reduction::Each, group.nest.reductions, tuple({})));
  return density;
}

Points points_in_kernel(const Group &group, const Step &step, const Target &target) {
  Points points{.counts = group.nest.domain};
  const bool is_table =
      group.is_staged(step) && std::ranges::none_of(step.axes, &StepAxis::is_tiled);
  if (group.takes_whole_rows() && step.axis(Role::Column) == nullptr && !is_table) {
    points.counts.pop_back();
    return points;
  }
  points.density = density_of(group, step, target);
  if (!group.is_in_reduction(step)) return points;
  points.density /=
      std::max(points_of(reduce(Reduction::Each, group.nest.reductions, tuple({}))), 1.0);
  for (const ReductionRange &range : group.nest.reductions)
    points.counts.push_back(count_of(range));
  return points;
}

double idle_factor(const Program &program, const Group &group, const Exprs &shape,
                   const Target &target) {
  const Array &result = program[group.result];
  const bool may_be_scan = result.is_recurrence && (is_integer(result.type) || result.may_reorder);
  if (!target.is_gpu || may_be_scan) return 1;
  return std::max(
      std::min(typical_points(shape), gpu::chain_work) / typical_points(group.nest.domain), 1.0);
}

double reads_per_point(const Group &group, const std::vector<Use> &uses, const Target &target) {
  double reads = 0;
  for (const Use &use : uses) {
    const bool is_shared = !use.step->axes.empty() && leaves_inner_loop(use, target);
    const bool is_for_row =
        group.spans_rows() && !sluice::uses(use.read, group.output().axis(Role::Column)->var);
    const double sharers = tuning_of(target).points_sharing;
    reads += use.repeats * density_of(group, *use.step, target) /
             (is_shared || is_for_row ? sharers : channels_sharing(use, target));
  }
  return reads;
}

double cost_of_inlining(const Group &group, const std::vector<Use> &uses, double work,
                        const Target &target) {
  return typical_points(group.nest.domain) * reads_per_point(group, uses, target) * work;
}

double share_of_copies_computed(const Program &program, const Group &group,
                                const std::vector<Use> &uses, double work, const Target &target) {
  const Step &output = group.output();
  double copies = 0;
  for (const Use &use : uses) copies += use.repeats;
  if (!target.is_gpu || !may_take_stacks(program, group) ||
      copies > gpu::tuning.most_unrolled_terms ||
      work_of(program, output.value) + work * copies > gpu::most_work_with_copies)
    return 1;
  std::map<Role, std::set<int64_t>> distances;
  for (const Use &use : uses) {
    if (use.step != &output || use.is_guarded) return 1;
    for (const auto &[index, first] : llvm::zip(use.read->args, uses[0].read->args)) {
      const std::optional<Offset> offset = offset_of(output, index);
      if (!offset) return 1;
      if (offset->axis != nullptr && offset->axis->is_tiled()) {
        distances[offset->axis->role].insert({offset->lo, offset->hi});
      } else if (!equal(index, first) || offset->lo != offset->hi) {
        return 1;
      }
    }
  }
  // With copies along both axes, the registers that they take cost more than a tile does.
  std::erase_if(distances, [](const auto &along) { return along.second.size() == 1; });
  if (distances.size() != 1) return 1;
  const auto &[role, own] = *distances.begin();
  const int64_t run = gpu_vector_bytes / bytes_of(program[uses[0].read->array].storage_type());
  const int64_t points = role == Role::Row
                             ? gpu::stack_rows
                             : std::clamp(run, gpu::least_long_run, gpu::most_run_of_windows);
  const auto halo = static_cast<double>(*own.rbegin() - *own.begin());
  return std::min((1 + halo / static_cast<double>(points)) / copies, 1.0);
}

double cost_of_staging(const Group &group, const std::vector<Use> &uses, const Step &step,
                       double work, const Target &target) {
  double density = density_of(group, step, target);
  // A GPU's tile gets twice as high for a halo of more rows than it has.
  if (const StepAxis *row = step.axis(Role::Row); target.is_gpu && row != nullptr &&
                                                  !group.is_given(Role::Row) &&
                                                  row->halo() > group.tile_height())
    density *= static_cast<double>(2 * group.tile_height() + row->halo()) /
               static_cast<double>(2 * (group.tile_height() + row->halo()));
  return cost_of_inlining(group, uses, 1, target) +
         typical_points(group.nest.domain) * density * (work + tuning_of(target).staging_work);
}

double cost_of_memory(const Exprs &shape, Type storage, double work, const Target &target) {
  // Otherwise each level would be inlined into the next, and the code would grow without end.
  const bool is_image =
      std::ranges::count_if(shape, [](const Expr &extent) { return !as_integer(extent); }) > 1;
  const double share = is_image ? std::min(typical_points(shape) / least_charged_points, 1.0) : 1;
  const Tuning &tuning = tuning_of(target);
  return share * tuning.launch_work +
         typical_points(shape) *
             (work + tuning.memory_work + tuning.memory_work_per_byte * bytes_of(storage));
}

}  // namespace sluice
