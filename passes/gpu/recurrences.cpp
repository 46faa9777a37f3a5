#include "passes/gpu/recurrences.h"

#include <bit>

#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"
#include "passes/gpu/scan.h"
#include "passes/gpu/shared_steps.h"
#include "passes/gpu/sweeps_in_tiles.h"
#include "passes/lower/recurrence.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;
using Chooser = llvm::function_ref<LoopChoice(const Expr &)>;

Expr with_choices(const Expr &e, Chooser choose) {
  if (e->op == Op::Let) return with_args(e, {e->args[0], with_choices(e->args[1], choose)});
  if (e->op == Op::Tuple)
    return map_args(e, [&](const Expr &item) { return with_choices(item, choose); });
  return is_sweep(e) ? with_loops(e, [&](Variable &var, size_t) { var.loop = choose(e); }) : e;
}

void mark_sweeps(Group &group, Chooser choose) {
  Expr &value = group.steps.back().value;
  value = with_choices(value, choose);
}

/// Returns whether the tile then has those extents.
bool ask_for_tile(Group &group, int64_t height, int64_t width) {
  const Nest before = group.nest;
  group.set_tile(Role::Row, height);
  group.set_tile(Role::Column, width);
  if (group.tile_points() == height * width && group.tile_height() == height) return true;
  group.nest = before;
  return false;
}

/// Planes of columns are threads enough, each with a line of its own. A sum of floats would drift
/// there, though.
bool suits_threads(const Program &program, const Group &group, const Scan &scan) {
  const ReductionRange range = ranges_of(scan.loop)[0];
  const bool has_planes = group.nest.domain.size() > 1 &&
                          group.output().axis(Role::Fixed) == nullptr &&
                          typical_points(group.nest.domain) >= gpu::threads_to_fill;
  return range.count().value_or(max_extent) >= gpu::least_shared_scan &&
         (!scan.runs_down || !has_planes || is_float(program[group.result].type));
}

bool share_scan(const Program &program, const Schedule &schedule, Group &group,
                const Target &target) {
  const std::optional<Scan> scan = scan_of(program, group);
  if (!scan) return false;
  const std::optional<Mapping> given =
      given_axis(program, schedule, program[group.result], scan->loop->vars[0]->name, target)
          .mapping;
  if (given ? given != Mapping::Threads
            : !suits_threads(program, group, *scan) || group.given_tile().file != nullptr)
    return false;
  if (!ask_for_tile(group, 1, 1)) return false;
  for (NestLoop &loop : group.nest.tiles) loop.is_fitted = !loop.is_given();
  Step &step = group.steps.back();
  const Expr marked = with_loops(scan->loop, [&](Variable &var, size_t) {
    var.loop = {.mapping = Mapping::Threads,
                .split = scan->runs_down ? gpu::scan_run_down : gpu::scan_run};
  });
  step.value = rewrite(step.value, [&](const Expr &e) { return e == scan->loop ? marked : e; });
  step.loops.clear();
  return true;
}

/// How many iterations of the loop a thread loads for at once.
int64_t iterations_ahead(const Expr &loop) {
  Exprs loads;
  int64_t bytes = 0;
  for_each_node(loop, [&](const Expr &e) {
    if (e->op == Op::Load && uses(e, loop->vars[0])) add_unique(loads, read(e->array, e->type, {}));
  });
  for (const Expr &load : loads) bytes += std::max(bytes_of(load->type), 4);
  const ReductionRange range = ranges_of(loop)[0];
  const int64_t count = range.count().value_or(max_extent);
  // A loop within would be repeated as often, and has loads enough of its own.
  if (bytes == 0 || range.step != 1 || contains(loop->args.back(), is_reduce) ||
      count < gpu::least_iterations_ahead ||
      !range.var->range.within(Range::between(-extent_slack, max_extent + extent_slack)))
    return 1;
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(
      gpu::most_bytes_ahead / bytes, 1, std::min(gpu::iterations_ahead, count)))));
}

}  // namespace

bool plan_recurrence(const Program &program, const Schedule &schedule, Group &group,
                     const Target &target) {
  if (!program[group.result].is_recurrence) return false;
  if (share_scan(program, schedule, group, target)) return true;
  if (share_reductions_in_steps(program, group)) {
    group.steps.back().loops.clear();
    return ask_for_tile(group, 1, 1);
  }
  if (const int64_t steps = steps_in_tile(program, group);
      steps > 0 && ask_for_tile(group, 1, warp_threads)) {
    mark_sweeps(group, [&](const Expr &) {
      return LoopChoice{.place = LoopChoice::Place::AroundTile, .split = steps};
    });
    return true;
  }
  mark_sweeps(group, [](const Expr &loop) {
    LoopChoice choice = loop->vars[0]->loop;
    if (!choice.mapping) choice.split = iterations_ahead(loop);
    return choice;
  });
  return false;
}

}  // namespace sluice
