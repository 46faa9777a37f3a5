#include "passes/fusion_options.h"

#include <fmt/format.h>

#include <cmath>

#include "passes/borders.h"
#include "passes/cost_model.h"
#include "passes/inlining.h"
#include "passes/shapeless_memory.h"

namespace sluice {
namespace {

/// Inlining stops here whatever it saves, so that kernels stay readable and compile quickly.
constexpr size_t most_inlined_copies = 256;

double reads_per_value(const std::vector<Use> &uses) {
  double reads = 0;
  for (const Use &use : uses) reads += use.repeats;
  return reads;
}

bool is_read_once_per_point(const std::vector<Use> &all) {
  const Use &use = all[0];
  return all.size() == 1 && use.repeats == 1 &&
         std::ranges::all_of(use.step->axes,
                             [&](const StepAxis &axis) { return uses(use.read, axis.var); });
}

}  // namespace

FusionOption option_in(const Program &program, const Group &group, const Array &stage,
                       const std::vector<Use> &uses, const Target &target) {
  const auto crosses = [&](const Use &use) {
    return may_cross_border(program, group, *use.step, use.read);
  };
  if (target.selects_vectors && !is_float(stage.type) && std::ranges::any_of(uses, crosses)) {
    return {.cost = HUGE_VAL,
            .obstacle = "vector code applies a border only to an array in memory"};
  }
  // Weights that are read at constant indices often fold away.
  const auto folds = [&](const Use &use) {
    return std::ranges::all_of(use.read->args, is_entry_value) &&
           stage_value(program, group, *use.step, use.read)->op == Op::Constant;
  };
  if (std::ranges::all_of(uses, folds)) return {.reason = "its values are constants"};

  if (has_long_reduction(stage.definition) && !is_read_once_per_point(uses))
    return {
        .cost = HUGE_VAL,
        .obstacle =
            "each of its values is a long reduction, which must be finished before it is shared"};

  const double work = work_of(program, stage.definition);
  FusionOption option{.cost = uses.size() > most_inlined_copies
                                  ? HUGE_VAL
                                  : cost_of_inlining(group, uses, work, target),
                      .load_cost = cost_of_inlining(group, uses, 1, target)};
  option.reason = uses.size() == 1 && uses[0].repeats == 1
                      ? "it is read once at each point"
                      : "computing it again costs less than keeping it";
  std::vector<std::string> axis_names;
  axis_names.reserve(stage.rank());
  for (const Var &index : stage.indices) axis_names.push_back(index->name);
  std::variant<Step, std::string> cover = covering_step(group, uses, axis_names);
  if (auto *step = std::get_if<Step>(&cover); step == nullptr) {
    option.obstacle = std::get<std::string>(cover);
  } else if (!has_room_for(program, group, *step, stage.storage_type(), target)) {
    option.obstacle = fmt::format("the kernel's {} KiB of fast memory would not hold it",
                                  target.fast_bytes / 1024);
  } else {
    option.obstacle = "other tiles would repeat too much of it";
    if (const double cost = cost_of_staging(group, uses, *step, work, target); cost < option.cost) {
      option.cost = cost;
      option.staged = std::move(*step);
      option.reason = fmt::format("each value is read about {:.0f} times", reads_per_value(uses));
    }
  }
  const double repeats = option.load_cost / typical_points(shape_in_memory(stage));
  option.obstacle += fmt::format(", and inlining would compute each value {} times",
                                 repeats > 99 ? "many" : fmt::format("about {:.2g}", repeats));
  return option;
}

std::string obstacle_to_fusing(const Program &program, const Array &stage,
                               const std::vector<FusionOption> &options) {
  const Exprs shape = shape_in_memory(stage);
  if (shape.size() != stage.rank()) return "";
  double saving = cost_of_memory(shape, stage.storage_type(), work_of(program, stage.definition));
  for (const FusionOption &option : options) saving += option.load_cost - option.cost;
  if (saving >= 0) return "";
  const std::string &obstacle =
      std::ranges::max_element(options, {}, &FusionOption::cost)->obstacle;
  return options.size() == 1
             ? obstacle
             : fmt::format("{} kernels read it; in one, {}", options.size(), obstacle);
}

}  // namespace sluice
