// Goes from the outputs back to the inputs. Each stage is inlined into the kernels that read it,
// staged in their fast memory, or given a kernel and a buffer of its own, whichever costs least.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <map>

#include "ir/diagnostics/blame.h"
#include "ir/procedures/procedure.h"
#include "passes/analysis/liveness.h"
#include "passes/analysis/operands.h"
#include "passes/analysis/shared_ranges.h"
#include "passes/analysis/stage_graph.h"
#include "passes/analysis/timeline.h"
#include "passes/analysis/work.h"
#include "passes/plan/contractions.h"
#include "passes/plan/cost_model.h"
#include "passes/plan/fusion_options.h"
#include "passes/plan/inlining.h"
#include "passes/plan/kernel_names.h"
#include "passes/plan/new_groups.h"
#include "passes/plan/passes.h"
#include "passes/plan/reduction_loops.h"
#include "passes/plan/scalar_work.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/plan/shapeless_memory.h"
#include "passes/plan/shared_reductions.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;

constexpr double typical_iterations = 8;
constexpr size_t most_picked_planes = 2;

bool is_zero(const Array &stage) {
  return !stage.is_shapeless() && stage.reason_to_store.empty() &&
         equal(stage.definition, integer(0, stage.type));
}

/// Whether it is one read for each point, from a plane that data chooses.
bool picks_plane(const Use &use) {
  const auto is_data = [&](const Expr &e) {
    return is_read(e) ||
           (e->op == Op::Variable && contains(use.step->value, [&](const Expr &let) {
              return let->op == Op::Let && let->vars == e->vars && contains(let->args[0], is_read);
            }));
  };
  return use.repeats == 1 && contains(use.read->args[0], is_data);
}

Obstacle obstacle_of_update(const Array &update) {
  if (update.is_recurrence) return {"each step of its loop needs the one before"};
  return {store_in(update.definition)->op == Op::Scatter
              ? "any point may change any of its elements, so all must be done before one is read"
              : "it changes only part of the array"};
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
    find_forced(definitions);
    for (const ArrayId id : llvm::reverse(definitions))
      blaming(program_[id].span, [&] { place(id); });
    std::ranges::reverse(plan_.boundaries);
    for_each_body(pipeline_.body, [&](Body &body) { replace_definitions(body); });
    // Inlining a constant may have folded away the last read of an array.
    remove_dead_instructions(program_, pipeline_, plan_);
    put_groups_in_order();
    std::ranges::for_each(plan_.groups, [&](const Group &group) { check_host_work(group); });
    return std::move(plan_);
  }

 private:
  /// A kernel runs where the array that it was made for is defined.
  [[nodiscard]] const Moment &moment_of(size_t group) const {
    return timeline_.of(plan_.groups[group].result);
  }

  [[nodiscard]] const Directive *line_for(Kind kind, ArrayId id) const {
    return directive_for(pipeline_.schedule, kind, program_[id]);
  }

  /// Zeros are a fill, wherever they are wanted.
  [[nodiscard]] bool is_on_host(ArrayId id) const {
    return program_[id].is_upload ||
           (line_for(Kind::Host, id) != nullptr && !is_zero(program_[id]));
  }

  /// To fuse one stage into another is to fuse all that lie between them.
  void find_forced(const std::vector<ArrayId> &definitions) {
    const auto versions_of = [&](const ArrayName &name) {
      std::vector<ArrayId> versions;
      std::ranges::copy_if(definitions, std::back_inserter(versions),
                           [&](ArrayId id) { return name.names(program_[id]); });
      return versions;
    };
    for (const Directive &line : pipeline_.schedule) {
      const std::vector<ArrayId> own = versions_of(line.array);
      if (llvm::is_contained({Kind::Inline, Kind::Stage, Kind::Ring, Kind::Fuse}, line.kind))
        forced_.insert(own.begin(), own.end());
      if (line.kind != Kind::Fuse) continue;
      for (const ArrayId id : graph_.between(own, versions_of(line.kernel))) {
        if (!line.kernel.names(program_[id])) forced_.insert(id);
      }
    }
  }

  /// Whether the schedule sets out loops for the stage, which it has only if a kernel writes it.
  [[nodiscard]] bool has_own_loops(ArrayId id) const {
    const Array &stage = program_[id];
    return (shapes_loops(pipeline_.schedule, stage) || line_for(Kind::Tile, id) != nullptr) &&
           !forced_.contains(id) &&
           std::ranges::none_of(graph_.consumers_of(id),
                                [&](ArrayId next) { return program_[next].name == stage.name; });
  }

  /// Why the array must be in memory, if it must.
  [[nodiscard]] std::optional<Obstacle> need_for_memory(ArrayId id) const {
    const Array &array = program_[id];
    if (is_zero(array)) return std::nullopt;
    if (!array.reason_to_store.empty()) {
      const Directive *line = line_for(is_on_host(id) ? Kind::Host : Kind::Materialize, id);
      return Obstacle{array.reason_to_store,
                      line != nullptr ? "take that line out of the schedule" : ""};
    }
    if (const std::span<const MemoryUse> uses = timeline_.uses_in_memory(id); !uses.empty())
      return Obstacle{uses[0].reason};
    if (line_for(Kind::Materialize, id) != nullptr)
      return Obstacle{"the schedule materializes it", "take that line out of the schedule"};
    if (has_own_loops(id))
      return Obstacle{"the schedule gives it loops of its own",
                      "take that line out of the schedule"};
    return std::nullopt;
  }

  void place(ArrayId id) {
    const Array &array = program_[id];
    if (array.kind == Array::Kind::Update) return give_own_kernel(id, obstacle_of_update(array));
    if (const std::optional<Obstacle> need = need_for_memory(id)) return place_in_memory(id, *need);
    const bool is_filled = is_zero(array);
    const std::vector<FusionOption> options = options_for(id, 0);
    const std::optional<Obstacle> obstacle =
        obstacle_to_fusing(program_, array, options, target_, forced_.contains(id));
    if (is_filled && (!timeline_.uses_in_memory(id).empty() || obstacle)) filled_.insert(id);
    if (obstacle && is_filled) return;
    if (obstacle && inline_where_little_is_read(id, options)) return place(id);
    if (obstacle) {
      for (const Kind kind : {Kind::Inline, Kind::Stage, Kind::Ring}) {
        if (const Directive *line = line_for(kind, id)) throw line->refusal(obstacle->reason);
      }
      return place_apart(id, *obstacle);
    }
    fuse_everywhere(id, options);
  }

  /// If one of a volume's two readers picks a few values from it, that one computes its own. The
  /// other then needs no more than a strip of it at a time.
  bool inline_where_little_is_read(ArrayId id, const std::vector<FusionOption> &options) {
    const Array &stage = program_[id];
    if (!target_.is_plain_c() || options.size() != 2 || stage.rank() < 3 || forced_.contains(id) ||
        std::ranges::any_of(options, &FusionOption::is_last_resort))
      return false;
    const auto picks = [&](const FusionOption &option) {
      const std::vector<Use> uses = uses_of(plan_.groups[option.group], id);
      return !option.staged && std::isfinite(option.cost) && uses.size() <= most_picked_planes &&
             std::ranges::all_of(uses, picks_plane);
    };
    if (std::ranges::count_if(options, picks) != 1) return false;
    round_repeated_products(program_, plan_, id, options);
    FusionOption option = *std::ranges::find_if(options, picks);
    option.reason = "this kernel picks only a few of its values, and so need not keep it whole";
    fuse(id, option);
    return true;
  }

  void place_in_memory(ArrayId id, const Obstacle &need) {
    if (shape_in_memory(program_[id]).size() != program_[id].rank()) {
      const auto names_it = [&](const Directive &line) { return line.array.names(program_[id]); };
      throw std::ranges::find_if(pipeline_.schedule, names_it)
          ->refusal(fmt::format("the indices at which {} is read have no bounds, so no buffer can "
                                "hold it; give it a shape",
                                program_[id].name));
    }
    const std::optional<size_t> sibling = sibling_for(id);
    if (!sibling) return give_own_kernel(id, need);
    const std::optional<Obstacle> obstacle = join(id, *sibling);
    if (!obstacle) return;
    if (!llvm::is_contained(graph_.consumers_of(id), plan_.groups[*sibling].result))
      add_boundary(id, plan_.groups[*sibling].result, *obstacle);
    give_own_kernel(id, *obstacle);
  }

  /// A stage that its readers cannot take in may still share a kernel that runs before them all.
  void place_apart(ArrayId id, const Obstacle &obstacle) {
    const std::optional<size_t> sibling = sibling_for(id);
    if (!sibling || is_read_by_any_from(id, *sibling)) return give_own_kernel(id, obstacle);
    if (join(id, *sibling, obstacle)) give_own_kernel(id, obstacle);
  }

  [[nodiscard]] bool is_read_by_any_from(ArrayId id, size_t first) const {
    return std::ranges::any_of(llvm::drop_begin(plan_.groups, first),
                               [&](const Group &group) { return !uses_of(group, id).empty(); });
  }

  /// The nearest later kernel that could write the stage as well, in time for its uses.
  [[nodiscard]] std::optional<size_t> sibling_for(ArrayId id) const {
    const Array stage = atomic_terms(program_, program_[id], target_).value_or(program_[id]);
    const Directive *wanted = line_for(Kind::Materialize, id);
    if (stage.is_shapeless() || is_on_host(id) || is_grand_total(program_, stage) ||
        (wanted != nullptr && wanted->kernel.text.empty()) ||
        line_for(Kind::Reorder, id) != nullptr || shapes_loops(pipeline_.schedule, program_[id]))
      return std::nullopt;
    if (wanted == nullptr) wanted = line_for(Kind::Fuse, id);
    const auto is_wanted = [&](const Placement &placement) {
      return wanted == nullptr || wanted->kernel.names(program_[placement.array]);
    };
    const Moment &own = timeline_.of(id);
    const std::span<const MemoryUse> in_memory = timeline_.uses_in_memory(id);
    for (size_t i = plan_.groups.size(); i-- > 0;) {
      const Moment &when = moment_of(i);
      const Group &group = plan_.groups[i];
      if (!in_memory.empty() && in_memory[0].when.position <= when.position) break;
      if (!program_[id].reason_to_store.empty() && !uses_of(group, id).empty()) break;
      const bool is_scalar =
          needs_scalars(program_, stage) || !fits_lanes(program_, stage.storage_type());
      if (target_.selects_vectors && wanted == nullptr &&
          is_scalar != needs_scalars(program_, group))
        continue;
      if (when.block == own.block && when.carries == own.carries && has_step_for(group, stage) &&
          std::ranges::any_of(group.placements, is_wanted))
        return i;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool has_step_for(const Group &group, const Array &stage) const {
    const bool is_tiled = directive_for(pipeline_.schedule, Kind::Tile, stage) != nullptr;
    if (group.is_update || group.is_on_host ||
        (is_tiled && group.given_tile().file == nullptr && group.steps.size() > 1))
      return false;
    // Terms go to totals of the whole kernel, and a contraction has its own use for the threads.
    if (is_grand_total(program_, program_[group.result]) ||
        (stage.is_terms &&
         (group.takes_whole_rows() || group.is_contraction || !group.atomic_totals.empty())) ||
        (has_terms(program_, group) &&
         (!equal(group.nest.domain, stage.shape) || has_long_reduction(stage.definition))))
      return false;
    const std::optional<SharedRange> range =
        target_.is_gpu ? shared_range_of(program_, stage) : std::nullopt;
    // One row is one block's work, so sharing it would starve the kernel's other outputs.
    const bool has_rows = group.nest.domain.size() > 1;
    if (equal(group.nest.domain, stage.shape))
      return !group.finish || (has_rows && !group.runs_down());
    if (group.nest.domain.empty() ||
        !equal({group.nest.domain.begin(), group.nest.domain.end() - 1}, stage.shape))
      return false;
    if (!range) return group.finish.has_value();
    if (!equal(range->length, group.nest.domain.back()) || range->runs_down != group.runs_down())
      return false;
    return group.finish || (has_rows && group.output().axes.back().role == StepAxis::Role::Column &&
                            has_natural_order(group) && group.nest.reductions.empty() &&
                            group.given_tile().file == nullptr);
  }

  /// Makes the stage an output of `sibling`, which then reads it like any other. Returns what
  /// prevents that, if anything.
  std::optional<Obstacle> join(ArrayId id, size_t sibling,
                               const Obstacle &for_later_kernels = {
                                   "an earlier kernel has it in memory"}) {
    Group &group = plan_.groups[sibling];
    const Group before = group;
    const std::optional<Array> terms = atomic_terms(program_, program_[id], target_);
    if (const std::optional<ArrayId> lost = source_lost_before(id, moment_of(sibling)))
      return changed_source(*lost);
    const bool is_per_row = group.nest.domain.size() > (terms ? 1 : program_[id].rank());
    if (is_per_row && !group.finish) add_finish(group);
    Step &step = is_per_row ? *group.all_steps().back() : group.steps.back();
    add_output(step, id,
               terms ? substitute(terms->definition, terms->indices, point_of(step))
                     : read(id, program_[id].type, point_of(step)));
    const std::vector<FusionOption> options = options_for(id, sibling);
    if (std::optional<Obstacle> obstacle =
            obstacle_to_fusing(program_, program_[id], options, target_, forced_.contains(id))) {
      group = before;
      return obstacle;
    }
    fuse_everywhere(id, options);
    if (terms) {
      group.atomic_totals[id] = program_[id].definition->reduction;
      group.placements.push_back({id, Placement::Kind::Written, "its rows are the kernel's"});
      share_rows(program_, group);
    }
    take_given_tile(program_, pipeline_.schedule, terms.value_or(program_[id]), target_, group);
    for (size_t later = 0; later < sibling; later++) {
      if (!uses_of(plan_.groups[later], id).empty())
        add_boundary(id, plan_.groups[later].result, for_later_kernels);
    }
    return std::nullopt;
  }

  [[nodiscard]] Obstacle changed_source(ArrayId source) const {
    const std::string &name = program_[source].name;
    return {fmt::format("it reads {}, which changes in between", name),
            fmt::format("put the new values of {} in another array", name)};
  }

  /// In the groups from `first` on, which run no later than it.
  std::vector<FusionOption> options_for(ArrayId id, size_t first) {
    std::vector<FusionOption> options;
    for (size_t i = first; i < plan_.groups.size(); i++) {
      const std::vector<Use> uses = uses_of(plan_.groups[i], id);
      if (uses.empty()) continue;
      FusionOption option = option_in(program_, plan_.groups[i], id, uses,
                                      plan_.groups[i].runs_on(target_), pipeline_.schedule);
      if (const int loops = moment_of(i).loops - timeline_.of(id).loops; loops > 0) {
        option.cost *= std::pow(typical_iterations, loops);
        option.load_cost *= std::pow(typical_iterations, loops);
        option.obstacle.reason += ", in each iteration of a loop";
      }
      if (const std::optional<ArrayId> lost = source_lost_before(id, moment_of(i))) {
        option.cost = HUGE_VAL;
        option.obstacle = changed_source(*lost);
      }
      if (has_too_many_operands(program_, plan_.groups[i], id, plan_.groups[i].runs_on(target_))) {
        option.cost = HUGE_VAL;
        option.obstacle = {plan_.groups[i].runs_on(target_).is_gpu
                               ? fmt::format("a launch passes at most {} bytes of arguments",
                                             target_.argument_bytes)
                               : "a C compiler would keep too many weights on the stack"};
      }
      if (plan_.groups[i].is_on_host && !forced_.contains(id) && !is_zero(program_[id])) {
        option.is_last_resort = true;
        option.obstacle = {"the host reads it, and the device computes it"};
      }
      option.group = i;
      options.push_back(std::move(option));
    }
    if (options.size() > 1 && depends_on_order(program_, program_[id].definition)) {
      options.back().is_last_resort = true;
      options.back().obstacle = {"its floats could be combined in another order, and so differ"};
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

  void fuse_everywhere(ArrayId id, const std::vector<FusionOption> &options) {
    const bool is_against_estimate =
        forced_.contains(id) && line_for(Kind::Inline, id) == nullptr &&
        obstacle_to_fusing(program_, program_[id], options, target_, false);
    round_repeated_products(program_, plan_, id, options);
    for (FusionOption option : options) {
      if (is_against_estimate && !option.staged && !option.for_rows)
        option.reason = "the schedule fuses it, whatever that costs";
      fuse(id, option);
    }
  }

  void fuse(ArrayId id, const FusionOption &option) {
    Group &group = plan_.groups[option.group];
    const bool is_written = llvm::is_contained(group.written(), id);
    const auto note = [&](Placement::Kind kind) {
      if (kind == Placement::Kind::Staged || !is_written)
        group.placements.push_back({id, kind, option.reason});
      if (is_written)
        group.placements.push_back(
            {id, Placement::Kind::Written, "it fits the shape of the kernel's other outputs"});
    };
    if (option.for_rows) {
      add_row_stage(group, *option.for_rows);
      return note(Placement::Kind::Staged);
    }
    if (option.is_for_each_row) {
      const size_t column = group.output().axis(StepAxis::Role::Column)->along;
      std::erase_if(group.nest.tiles, [&](const NestLoop &loop) { return loop.axis == column; });
      hoist_stage(program_, group, group.steps.back(), id);
      return note(Placement::Kind::Inlined);
    }
    if (option.staged) {
      Step step = *option.staged;
      step.value = stage_value(program_, group, step, read(id, program_[id].type, point_of(step)));
      group.steps.insert(group.steps.begin(), std::move(step));
      return note(Placement::Kind::Staged);
    }

    std::set<const Step *> readers;
    for (const Use &use : uses_of(group, id)) readers.insert(use.step);
    for (Step *step : group.all_steps()) {
      if (readers.contains(step)) inline_stage(program_, group, *step, id);
    }
    if (contains(program_[id].definition, [](const Expr &e) { return e->op == Op::Reduce; }))
      arrange_reductions(group);
    note(Placement::Kind::Inlined);
  }

  void arrange_reductions(Group &group) {
    const Target &target = group.runs_on(target_);
    if (target.is_gpu) arrange_contractions(program_, pipeline_.schedule, group);
    if (target.is_gpu && !group.is_contraction &&
        line_for_kernel(program_, pipeline_.schedule, Kind::Registers, group) == nullptr)
      share_rows(program_, group);
    move_reductions_out(program_, pipeline_.schedule, group, target);
  }

  void add_boundary(ArrayId producer, ArrayId consumer, const Obstacle &obstacle) {
    std::string advice = obstacle.advice;
    if (advice.empty() && obstacle.yields_to_schedule)
      advice = fmt::format("put `fuse {} into {};` in a schedule, which is estimated to be slower",
                           program_[producer].name, program_[consumer].name);
    plan_.boundaries.push_back({producer, consumer, obstacle.reason, advice});
  }

  void give_own_kernel(ArrayId id, const Obstacle &obstacle) {
    if (program_[id].is_shapeless()) give_shape(program_, pipeline_, plan_.groups, id);
    const Target &target = is_on_host(id) ? host_target : target_;
    Group group = group_for(program_, id, target, pipeline_.schedule);
    group.is_on_host = is_on_host(id);
    group.label = program_[id].name;
    std::ranges::replace(group.label, '.', '_');
    for (const ArrayId written : llvm::reverse(group.output().arrays)) {
      group.placements.push_back({written, Placement::Kind::Written, obstacle.reason});
      for (const ArrayId consumer : graph_.consumers_of(written))
        add_boundary(written, consumer, obstacle);
    }
    arrange_reductions(group);
    take_given_tile(program_, pipeline_.schedule, program_[id], target, group);
    plan_.groups.push_back(std::move(group));
  }

  void replace_definitions(Body &body) {
    Comment pending;
    for (Instruction &instruction : std::exchange(body, {})) {
      llvm::append_range(pending, instruction.comment);
      if (const auto *define = instruction.as<Define>()) {
        const ArrayId id = define->array;
        if (const auto group = std::ranges::find(plan_.groups, id, &Group::result);
            group != plan_.groups.end()) {
          instruction.kind = Launch{static_cast<size_t>(group - plan_.groups.begin())};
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

  /// The host has none of the device's functions, and a procedure cannot be written in place.
  void check_host_work(const Group &group) const {
    const Directive *line = group.is_on_host ? line_for(Kind::Host, group.result) : nullptr;
    if (line != nullptr && has_procedure(tuple(group.expressions())))
      throw line->refusal("a 'fn' with loops or variables runs only on the device");
  }

  void put_groups_in_order() {
    std::vector<Group> found = std::exchange(plan_.groups, {});
    for_each_instruction(pipeline_.body, [&](Instruction &instruction) {
      auto *launch = instruction.as<Launch>();
      if (launch == nullptr) return;
      plan_.groups.push_back(std::move(found[launch->group]));
      launch->group = plan_.groups.size() - 1;
    });
    for (Group &group : plan_.groups) std::ranges::reverse(group.placements);
    name_kernels(program_, pipeline_, plan_);
  }

  Program &program_;
  Pipeline &pipeline_;
  const Target &target_;
  StageGraph graph_;
  Timeline timeline_;
  /// Until the end, its lists run from last to first.
  Plan plan_;
  std::set<ArrayId> filled_;
  /// The stages that the schedule fuses, whatever that costs.
  std::set<ArrayId> forced_;
};

}  // namespace

void fuse_stages(Planned &planned, const Target &target) {
  for (Pipeline &pipeline : std::exchange(planned.program.pipelines, {})) {
    Plan plan = Fuser(planned.program, pipeline, target).run();
    planned.pipelines.push_back({std::move(pipeline), std::move(plan)});
  }
}

}  // namespace sluice
