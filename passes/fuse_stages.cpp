// Goes from the outputs back to the inputs. Each stage is inlined into the kernels that read it,
// staged in their fast memory, or given a kernel and a buffer of its own, whichever costs least.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <map>

#include "passes/cost_model.h"
#include "passes/fusion_options.h"
#include "passes/inlining.h"
#include "passes/liveness.h"
#include "passes/new_groups.h"
#include "passes/passes.h"
#include "passes/row_totals.h"
#include "passes/shapeless_memory.h"
#include "passes/stage_graph.h"
#include "passes/timeline.h"

namespace sluice {
namespace {

constexpr double typical_rounds = 8;

bool is_zero(const Array &stage) {
  return !stage.is_shapeless() && stage.reason_to_store.empty() &&
         equal(stage.definition, integer(0, stage.type));
}

class Fuser {
 public:
  Fuser(Program &program, Pipeline &pipeline, const Target &target)
      : program_(program),
        pipeline_(pipeline),
        target_(target),
        graph_(program, pipeline),
        timeline_(program, pipeline) {}

  Plan run() {
    const std::vector<ArrayId> definitions = definitions_in(pipeline_.body);
    for (const ArrayId id : llvm::reverse(definitions)) place(id);
    std::ranges::reverse(plan_.boundaries);
    for_each_body(pipeline_.body, [&](Body &body) { replace_definitions(body); });
    // Inlining a constant may have folded away the last read of an array.
    remove_dead_instructions(program_, pipeline_, plan_);
    put_groups_in_order();
    return std::move(plan_);
  }

 private:
  /// A kernel runs where the array that it was made for is defined.
  [[nodiscard]] const Moment &moment_of(size_t group) const {
    return timeline_.of(anchors_[group]);
  }

  void place(ArrayId id) {
    const Array &array = program_[id];
    if (array.base) return give_own_kernel(id, "it is updated in place");
    const std::span<const MemoryUse> in_memory = timeline_.uses_in_memory(id);
    if (!array.reason_to_store.empty() || (!in_memory.empty() && !is_zero(array))) {
      const std::optional<size_t> sibling = sibling_for(id);
      const std::string obstacle = sibling ? join(id, *sibling) : "";
      if (sibling && obstacle.empty()) return;
      if (sibling && !llvm::is_contained(graph_.consumers_of(id), anchors_[*sibling]))
        plan_.boundaries.push_back({id, anchors_[*sibling], obstacle});
      return give_own_kernel(id, sibling                          ? obstacle
                                 : !array.reason_to_store.empty() ? array.reason_to_store
                                                                  : in_memory[0].reason);
    }
    const std::vector<FusionOption> options = options_for(id, 0);
    const std::string obstacle = obstacle_to_fusing(program_, array, options);
    if (is_zero(array) && (!in_memory.empty() || !obstacle.empty())) filled_.insert(id);
    if (obstacle.empty()) {
      for (const FusionOption &option : options) fuse(id, option);
    } else if (!is_zero(array)) {
      give_own_kernel(id, obstacle);
    }
  }

  /// The nearest later kernel that could write the stage as well, in time for its uses.
  [[nodiscard]] std::optional<size_t> sibling_for(ArrayId id) const {
    const Array &stage = program_[id];
    const Moment &own = timeline_.of(id);
    const std::span<const MemoryUse> in_memory = timeline_.uses_in_memory(id);
    for (size_t i = plan_.groups.size(); i-- > 0;) {
      const Moment &when = moment_of(i);
      if (!in_memory.empty() && in_memory[0].when.position <= when.position) break;
      if (!stage.reason_to_store.empty() && !uses_of(plan_.groups[i], id).empty()) break;
      if (when.block == own.block && when.carries == own.carries &&
          has_step_for(plan_.groups[i], stage))
        return i;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool has_step_for(const Group &group, const Array &stage) const {
    if (group.update) return false;
    // One row is one block's work, so sharing it would starve the kernel's other outputs.
    const bool has_rows = group.domain.size() > 1;
    if (equal(group.domain, stage.shape)) return !group.finish || has_rows;
    if (group.domain.empty() || !equal({group.domain.begin(), group.domain.end() - 1}, stage.shape))
      return false;
    const Expr length = target_.is_gpu ? row_length_of(program_, stage) : nullptr;
    if (!length) return group.finish.has_value();
    return equal(length, group.domain.back()) &&
           (group.finish ||
            (has_rows && group.output().axes.back().role == StepAxis::Role::Column));
  }

  /// Makes the stage an output of `sibling`, which then reads it like any other. Returns what
  /// prevents that, if anything.
  std::string join(ArrayId id, size_t sibling) {
    Group &group = plan_.groups[sibling];
    const Group before = group;
    const bool is_per_row = group.domain.size() > program_[id].rank();
    if (is_per_row && !group.finish) add_finish(group);
    add_output(program_, is_per_row ? *group.all_steps().back() : group.steps.back(), id);
    const std::vector<FusionOption> options = options_for(id, sibling);
    std::string obstacle = obstacle_to_fusing(program_, program_[id], options);
    if (!obstacle.empty()) {
      group = before;
      return obstacle;
    }
    for (const FusionOption &option : options) fuse(id, option);
    for (size_t later = 0; later < sibling; later++) {
      if (!uses_of(plan_.groups[later], id).empty())
        plan_.boundaries.push_back({id, anchors_[later], "an earlier kernel has it in memory"});
    }
    return "";
  }

  /// In the groups from `first` on, which run no later than it.
  std::vector<FusionOption> options_for(ArrayId id, size_t first) {
    std::vector<FusionOption> options;
    for (size_t i = first; i < plan_.groups.size(); i++) {
      const std::vector<Use> uses = uses_of(plan_.groups[i], id);
      if (uses.empty()) continue;
      FusionOption option = option_in(program_, plan_.groups[i], program_[id], uses, target_);
      if (const int loops = moment_of(i).loops - timeline_.of(id).loops; loops > 0) {
        option.cost *= std::pow(typical_rounds, loops);
        option.load_cost *= std::pow(typical_rounds, loops);
        option.obstacle += ", in each round of a loop";
      }
      if (const std::optional<ArrayId> lost = source_lost_before(id, moment_of(i))) {
        option.cost = HUGE_VAL;
        option.obstacle =
            fmt::format("it reads {}, which changes in between", program_[*lost].name);
      }
      option.group = i;
      options.push_back(std::move(option));
    }
    return options;
  }

  /// An array that would have to be copied for the stage to be computed as late as `then`.
  [[nodiscard]] std::optional<ArrayId> source_lost_before(ArrayId id, const Moment &then) const {
    for (const ArrayId source : arrays_read_by(program_, program_[id].definition)) {
      const Array &array = program_[source];
      if (array.kind == Array::Kind::Stage && is_zero(array)) continue;
      for (const MemoryUse &use : timeline_.uses_in_memory(source)) {
        if (use.takes_over && use.when.position > timeline_.of(id).position &&
            use.when.position < then.position)
          return source;
      }
    }
    return std::nullopt;
  }

  void fuse(ArrayId id, const FusionOption &option) {
    Group &group = plan_.groups[option.group];
    if (option.staged) {
      Step step = *option.staged;
      step.arrays = {id};
      step.value = stage_value(program_, group, step, read(id, program_[id].type, point_of(step)));
      group.steps.insert(group.steps.begin(), std::move(step));
      group.placements.push_back({id, Placement::Kind::Staged, option.reason});
      return;
    }

    std::set<const Step *> readers;
    for (const Use &use : uses_of(group, id)) readers.insert(use.step);
    for (Step *step : group.all_steps()) {
      if (readers.contains(step)) inline_stage(program_, group, *step, id);
    }
    if (target_.is_gpu && has_long_reduction(program_[id].definition)) share_rows(program_, group);
    group.placements.push_back(llvm::is_contained(group.written(), id)
                                   ? Placement{id, Placement::Kind::Written,
                                               "it fits the shape of the kernel's other outputs"}
                                   : Placement{id, Placement::Kind::Inlined, option.reason});
  }

  void give_own_kernel(ArrayId id, const std::string &reason) {
    if (program_[id].is_shapeless()) give_shape(program_, pipeline_, plan_.groups, id);
    for (const ArrayId consumer : graph_.consumers_of(id))
      plan_.boundaries.push_back({id, consumer, reason});
    Group group = group_for(program_, id, target_);
    group.name = pipeline_.name + "_" + program_[id].name;
    std::ranges::replace(group.name, '.', '_');
    group.placements.push_back({id, Placement::Kind::Written, reason});
    if (target_.is_gpu) share_rows(program_, group);
    plan_.groups.push_back(std::move(group));
    anchors_.push_back(id);
  }

  void replace_definitions(Body &body) {
    Comment pending;
    for (Instruction &instruction : std::exchange(body, {})) {
      llvm::append_range(pending, instruction.comment);
      if (const auto *define = instruction.as<Define>()) {
        const ArrayId id = define->array;
        if (const auto anchor = std::ranges::find(anchors_, id); anchor != anchors_.end()) {
          instruction.kind = Launch{static_cast<size_t>(anchor - anchors_.begin())};
        } else if (filled_.contains(id)) {
          instruction.kind = Fill{id};
          llvm::append_range(pending, program_[id].comment);
        } else {
          continue;
        }
        instruction.span = program_[id].span;
      }
      instruction.comment = std::exchange(pending, {});
      body.push_back(std::move(instruction));
    }
  }

  void put_groups_in_order() {
    std::vector<Group> found = std::exchange(plan_.groups, {});
    for_each_instruction(pipeline_.body, [&](Instruction &instruction) {
      auto *launch = instruction.as<Launch>();
      if (launch == nullptr) return;
      plan_.groups.push_back(std::move(found[launch->group]));
      launch->group = plan_.groups.size() - 1;
    });
    std::map<std::string, int> uses_of_name;
    for (const Group &group : plan_.groups) uses_of_name[group.name]++;
    std::map<std::string, int> parts;
    for (Group &group : plan_.groups) {
      std::ranges::reverse(group.placements);
      fit_tile_to_work(group, target_);
      if (uses_of_name[group.name] > 1) group.name += fmt::format("_part{}", ++parts[group.name]);
    }
  }

  Program &program_;
  Pipeline &pipeline_;
  const Target &target_;
  StageGraph graph_;
  Timeline timeline_;
  /// Until the end, its lists run from last to first.
  Plan plan_;
  std::vector<ArrayId> anchors_;
  std::set<ArrayId> filled_;
};

}  // namespace

void fuse_stages(Module &module, const Target &target) {
  for (Pipeline &pipeline : std::exchange(module.program.pipelines, {})) {
    Plan plan = Fuser(module.program, pipeline, target).run();
    module.pipelines.push_back({std::move(pipeline), std::move(plan)});
  }
}

}  // namespace sluice
