// What a kernel asks of a GPU: bytes, arithmetic, loads and stores, and chains of steps that each
// wait for the one before. Its threads say how much of the GPU can help.
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"
#include "passes/gpu/passes.h"
#include "passes/gpu/scan.h"
#include "passes/gpu/shared_steps.h"
#include "passes/plan/cost_model.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Kind = Effort::Kind;
using Role = StepAxis::Role;

class StepEfforts {
 public:
  StepEfforts(const Program &program, Group &group, const Step &step, const Target &target)
      : program_(program), group_(group), step_(step) {
    const Points points = points_in_kernel(group, step, target);
    all_ = {.amount = points.density, .counts = points.counts};
    if (!group.is_in_reduction(step)) return;
    for (const ReductionRange &range : group.nest.reductions) own_ = times(own_, range);
  }

  void run() {
    walk(step_.value, all_, own_);
    add(Kind::Accesses, all_, 1.0 / static_cast<double>(step_.run()));
    // Each step waits for its loads, or for the barrier before it.
    add(Kind::Chain, own_, step_.initial ? gpu::operation_nanoseconds : gpu::load_nanoseconds);
  }

 private:
  /// A count that only the kernel knows is taken as typical.
  static Effort times(Effort effort, const ReductionRange &range) {
    if (is_entry_value(range.start) && is_entry_value(range.end)) {
      effort.counts.push_back(count_of(range));
    } else {
      effort.amount *= points_of(reduce(Reduction::Each, {range}, tuple({})));
    }
    return effort;
  }

  /// `each` is in operations or accesses, or for a chain in nanoseconds.
  void add(Kind kind, Effort effort, double each) {
    effort.kind = kind;
    effort.amount *= each / (kind == Kind::Arithmetic ? gpu::operations_per_nanosecond
                             : kind == Kind::Accesses ? gpu::accesses_per_nanosecond
                                                      : 1);
    const auto known = std::ranges::find_if(group_.efforts, [&](const Effort &other) {
      return other.kind == kind && equal(other.counts, effort.counts);
    });
    if (known == group_.efforts.end()) return group_.efforts.push_back(std::move(effort));
    known->amount += effort.amount;
  }

  /// `all` is how often `e` is computed, and `own` how often by each thread, one after another.
  void walk(const Expr &e, const Effort &all, const Effort &own) {
    if (e->op == Op::Reduce) return walk_loop(e, all, own);
    if (is_read(e) || is_store(e)) {
      add(Kind::Accesses, all, accesses_for(e));
      if (is_store(e)) walk(e->args.back(), all, own);
      return;
    }
    if (e->op == Op::Procedure) return add(Kind::Arithmetic, all, work_of(program_, e));
    for (const Expr &arg : e->args) walk(arg, all, own);
    // A product of floats goes into the sum that takes it.
    const bool is_fused = e->op == Op::Mul && is_float(e->type) && !program_.is_strict;
    add(Kind::Arithmetic, all, is_fused ? 0 : own_work_of(program_, e));
  }

  void walk_loop(const Expr &e, Effort all, Effort own) {
    bool is_serial = false;
    for (const ReductionRange &range : ranges_of(e)) {
      const LoopChoice &loop = range.var->loop;
      all = times(all, range);
      if (loop.mapping == Mapping::Threads || loop.mapping == Mapping::Unrolled) continue;
      own = times(own, range);
      is_serial = true;
    }
    walk(e->args.back(), all, own);
    if (e->reduction != Reduction::Each) add(Kind::Arithmetic, all, 1);
    const bool loads = contains(e, [](const Expr &node) { return node->op == Op::Load; });
    if (is_serial)
      add(Kind::Chain, own,
          gpu::operation_nanoseconds + (loads ? gpu::load_nanoseconds / gpu::iterations_ahead : 0));
  }

  /// A thread's points share what does not move with them, and a run is one access.
  [[nodiscard]] double accesses_for(const Expr &access) const {
    if (access->op == Op::Read && group_.staging(access->array) != nullptr &&
        group_.staging(access->array)->memory == Step::Memory::Registers)
      return 0;
    const StepAxis *row = step_.axis(Role::Row);
    const bool is_for_all_rows = row != nullptr && !uses(access, row->var);
    const bool is_down_tile =
        group_.is_contraction && step_.initial && !uses(access, step_.axis(Role::Column)->var);
    const int64_t rows = is_for_all_rows ? step_.share(Role::Row)
                         : is_down_tile  ? gpu_vector_bytes / std::max(bytes_of(access->type), 4)
                                         : 1;
    return 1.0 / static_cast<double>(step_.share(Role::Column) * rows);
  }

  const Program &program_;
  Group &group_;
  const Step &step_;
  Effort all_;
  Effort own_{.amount = 1};
};

/// Threads that share a row or a scan are as many as its terms allow.
Effort fill_of(const Program &program, const Group &group) {
  const Step &output = group.output();
  const auto share = static_cast<double>(output.share(Role::Row) * output.share(Role::Column));
  const double worth = program[group.result].is_recurrence
                           ? gpu::most_threads_worth
                           : std::min(share, gpu::most_threads_worth);
  Effort fill{Kind::Fill, worth / share / gpu::threads_to_fill, group.nest.domain};
  for (const StepAxis &axis : output.axes) {
    if (axis.role == Role::Fixed) fill.amount /= static_cast<double>(axis.halo() + 1);
    if (&axis == group.marched_axis(output))
      fill.amount /= static_cast<double>(group.nest.tile(axis.along));
  }
  if (const std::optional<Scan> scan = scan_of(program, group);
      scan && scan->loop->vars[0]->loop.mapping == Mapping::Threads) {
    fill.amount /= static_cast<double>(scan->loop->vars[0]->loop.split);
    fill.counts.push_back(count_of(ranges_of(scan->loop)[0]));
  } else if (has_shared_reductions(group)) {
    fill.amount *= static_cast<double>(group.threads);
  }
  return fill;
}

/// The cache serves whatever a kernel reads of an array beyond all of it once.
void add_memory(const Plan &plan, Group &group) {
  std::map<std::pair<ArrayId, bool>, std::vector<Effort>> uses;
  for (const Traffic &traffic : group.traffic)
    uses[{traffic.array, traffic.is_write}].push_back(
        {Kind::Memory, traffic.bytes / gpu::bytes_per_nanosecond, traffic.counts});
  for (const auto &[use, efforts] : uses) {
    const Buffer &buffer = plan.buffer_of(use.first);
    const Effort whole{Kind::Memory, bytes_of(buffer.type) / gpu::bytes_per_nanosecond,
                       buffer.shape};
    double time = 0;
    for (const Effort &effort : efforts) time += effort.amount * typical_points(effort.counts);
    llvm::append_range(group.efforts, time > whole.amount * typical_points(whole.counts)
                                          ? std::vector{whole}
                                          : efforts);
  }
}

}  // namespace

void estimate_efforts(Planned &planned, const Target &target) {
  for (PlannedPipeline &own : planned.pipelines) {
    for (Group &group : own.plan.groups) {
      if (!group.runs_on(target).is_gpu) continue;
      for (const Step *step : group.all_steps())
        StepEfforts(planned.program, group, *step, target).run();
      add_memory(own.plan, group);
      // Even one thread has a warp's share of the device.
      group.efforts.insert(group.efforts.end(), {{Kind::Launch, gpu::launch_nanoseconds},
                                                 {Kind::Fill, warp_threads / gpu::threads_to_fill},
                                                 fill_of(planned.program, group)});
    }
  }
}

}  // namespace sluice
