// A GPU is fast only with many threads, so it is worth a warning where it has one, or waits for the
// host in each iteration of a loop.
#include <fmt/format.h>

#include "ir/value_ranges.h"
#include "passes/analysis/work.h"
#include "passes/gpu/passes.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

/// The variable of a loop in `root` that takes many steps, or null.
Var long_loop_in(const Program &program, const Expr &root) {
  Var found;
  for_each_node(root, [&](const Expr &e) {
    if (found || !is_reduce(e) || e->vars.empty() || e->vars[0]->loop.mapping == Mapping::Threads)
      return;
    if (Ranges(program).most_points(e) > gpu::most_silent_steps) found = e->vars[0];
  });
  return found;
}

void check_kernel(const Program &program, Group &group) {
  const bool has_one_point = std::ranges::all_of(
      group.nest.domain, [](const Expr &extent) { return is_integer_value(extent, 1); });
  const Array &result = program[group.result];
  const bool is_shared = contains(group.output().value, [](const Expr &e) {
    return is_reduce(e) && !e->vars.empty() && e->vars[0]->loop.mapping == Mapping::Threads;
  });
  if (const Var loop =
          has_one_point && !is_shared ? long_loop_in(program, group.output().value) : nullptr)
    group.slow_work.push_back(
        {SlowWork::Kind::Serial, result.name, result.span,
         fmt::format("is one GPU thread's work, because {}",
                     result.is_recurrence
                         ? "each step of its loop needs the one before"
                         : fmt::format("its loop over {} cannot be shared", loop->name))});
}

void check_loop(const Program &program, const Loop &loop, Plan &plan) {
  for_each_instruction(loop.body, [&](const Instruction &instruction) {
    const auto *launch = instruction.as<Launch>();
    const auto *compute = instruction.as<Compute>();
    const auto fetches_element = [&](const Expr &e) {
      return is_read(e) && !e->args.empty() && program[e->array].kind != Array::Kind::Table;
    };
    SlowWork work{.kind = SlowWork::Kind::Serial, .span = instruction.span};
    if (launch != nullptr && plan.groups[launch->group].is_on_host) {
      work.stage = program[plan.groups[launch->group].result].name;
      work.message = "is computed by the host inside a loop, because the schedule says so";
    } else if (compute != nullptr && contains(compute->value, fetches_element)) {
      work.stage = compute->var->name;
      work.message =
          "is computed by the host inside a loop, which reads its arrays an element at a time";
    } else {
      return;
    }
    const auto is_same = [&](const SlowWork &known) {
      return known.stage == work.stage && known.message == work.message;
    };
    if (std::ranges::none_of(plan.slow_work, is_same)) plan.slow_work.push_back(std::move(work));
  });
}

}  // namespace

void find_serial_work(Planned &planned, const Target &target) {
  if (!target.is_gpu) return;
  for (PlannedPipeline &each : planned.pipelines) {
    for (Group &group : each.plan.groups) {
      if (!group.is_on_host) check_kernel(planned.program, group);
    }
    for_each_instruction(std::as_const(each.pipeline.body), [&](const Instruction &instruction) {
      if (const auto *loop = instruction.as<Loop>()) check_loop(planned.program, *loop, each.plan);
    });
  }
}

}  // namespace sluice
