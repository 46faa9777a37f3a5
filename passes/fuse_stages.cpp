// Goes from the outputs back to the inputs. Each stage is inlined into the kernels that read it,
// staged in their fast memory, or given a kernel and a buffer of its own, whichever costs least.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <map>

#include "passes/borders.h"
#include "passes/cost_model.h"
#include "passes/inlining.h"
#include "passes/passes.h"
#include "passes/simplify.h"
#include "passes/stage_graph.h"
#include "passes/symbolic.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// Inlining stops here whatever it saves, so that kernels stay readable and compile quickly.
constexpr size_t most_inlined_copies = 256;

/// Appends an output to the Tuple that ends a step's value.
Expr with_output(const Expr &value, const Expr &output) {
  if (value->op == Op::Let)
    return with_args(value, {value->args[0], with_output(value->args[1], output)});
  Exprs outputs = value->args;
  outputs.insert(outputs.begin(), output);
  return with_args(value, std::move(outputs));
}

class Fuser {
 public:
  Fuser(Program &program, Pipeline &pipeline, const Target &target)
      : program_(program), pipeline_(pipeline), target_(target), graph_(program, pipeline) {}

  Plan run() {
    for (const ArrayId id : llvm::reverse(pipeline_.body)) place(id);
    std::ranges::reverse(plan_.groups);
    std::ranges::reverse(plan_.boundaries);
    std::map<std::string, int> uses_of_name;
    for (Group &group : llvm::reverse(plan_.groups)) {
      std::ranges::reverse(group.placements);
      if (const int earlier = uses_of_name[group.name]++; earlier > 0)
        group.name += fmt::format("_part{}", earlier);
    }
    return std::move(plan_);
  }

 private:
  /// The cheapest way to compute a stage inside one kernel.
  struct Option {
    size_t group = 0;
    std::optional<Step> staged;
    double cost = 0;
    /// The cost of its reads, were the stage in memory.
    double load_cost = 0;
    std::string reason;
    std::string obstacle;
  };

  void place(ArrayId id) {
    const bool is_output = std::ranges::any_of(
        pipeline_.parameters,
        [&](const Parameter &parameter) { return parameter.is_output && parameter.array == id; });
    // An output tries joining a kernel of the same shape, and is then one more stage that it reads.
    const auto sibling = std::ranges::find_if(plan_.groups, [&](const Group &group) {
      return is_output && equal(group.domain, program_[id].shape);
    });
    std::optional<Group> without_output;
    if (sibling != plan_.groups.end()) {
      without_output = *sibling;
      Step &output = sibling->steps.back();
      output.arrays.insert(output.arrays.begin(), id);
      output.value = with_output(output.value, read(id, program_[id].type, point_of(output)));
    }
    const std::vector<Option> options = options_for(id);
    std::string obstacle = obstacle_to_fusing(id, options);
    if (is_output && !without_output)
      obstacle = "it is an output, and no later kernel has its shape";
    if (obstacle.empty()) {
      for (const Option &option : options) fuse(id, option);
      return;
    }
    if (without_output) *sibling = *without_output;
    give_own_kernel(id, obstacle);
  }

  std::vector<Option> options_for(ArrayId id) {
    std::vector<Option> options;
    for (const auto &[position, group] : llvm::enumerate(plan_.groups)) {
      const std::vector<Use> uses = uses_of(group, id);
      if (uses.empty()) continue;
      options.push_back(option_in(group, program_[id], uses));
      options.back().group = position;
    }
    return options;
  }

  Option option_in(const Group &group, const Array &stage, const std::vector<Use> &uses) {
    const auto crosses = [&](const Use &use) {
      return may_cross_border(program_, group, *use.step, use.read);
    };
    if (target_.selects_vectors && !is_float(stage.type) && std::ranges::any_of(uses, crosses)) {
      return {.cost = HUGE_VAL,
              .obstacle = "vector code applies a border only to an array in memory"};
    }
    // Weights that are read at constant indices often fold away.
    const auto folds = [&](const Use &use) {
      return std::ranges::all_of(use.read->args, is_entry_value) &&
             stage_value(program_, group, *use.step, use.read)->op == Op::Constant;
    };
    if (std::ranges::all_of(uses, folds)) return {.reason = "its values are constants"};

    const double work = work_of(program_, stage.definition);
    Option option{.cost = uses.size() > most_inlined_copies
                              ? HUGE_VAL
                              : cost_of_inlining(group, uses, work, target_),
                  .load_cost = cost_of_inlining(group, uses, 1, target_)};
    option.reason = uses.size() == 1 && uses[0].repeats == 1
                        ? "it is read once at each point"
                        : "computing it again costs less than keeping it";
    std::vector<std::string> axis_names;
    axis_names.reserve(stage.rank());
    for (const Var &index : stage.indices) axis_names.push_back(index->name);
    std::variant<Step, std::string> cover = covering_step(group, uses, axis_names);
    if (auto *step = std::get_if<Step>(&cover); step == nullptr) {
      option.obstacle = std::get<std::string>(cover);
    } else if (!has_room_for(program_, group, *step, stage.storage_type(), target_)) {
      option.obstacle = fmt::format("the kernel's {} KiB of fast memory would not hold it",
                                    target_.fast_bytes / 1024);
    } else {
      option.obstacle = "other tiles would repeat too much of it";
      if (const double cost = cost_of_staging(group, uses, *step, work, target_);
          cost < option.cost) {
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

  static double reads_per_value(const std::vector<Use> &uses) {
    double reads = 0;
    for (const Use &use : uses) reads += use.repeats;
    return reads;
  }

  /// Empty if fusing costs less than memory.
  std::string obstacle_to_fusing(ArrayId id, const std::vector<Option> &options) {
    const Array &stage = program_[id];
    const Exprs shape = shape_in_memory(stage);
    if (shape.size() != stage.rank()) return "";
    double saving =
        cost_of_memory(shape, stage.storage_type(), work_of(program_, stage.definition));
    for (const Option &option : options) saving += option.load_cost - option.cost;
    if (saving >= 0) return "";
    const std::string &obstacle = std::ranges::max_element(options, {}, &Option::cost)->obstacle;
    return options.size() == 1
               ? obstacle
               : fmt::format("{} kernels read it; in one, {}", options.size(), obstacle);
  }

  /// Empty for a shapeless stage that no buffer could hold.
  static Exprs shape_in_memory(const Array &stage) {
    if (!stage.is_shapeless()) return stage.shape;
    Exprs empty_if;
    for (const Expr &extent : stage.needed_by) {
      const auto is_extent = [&](const Interval &interval) {
        return exact_value(interval.hi) - exact_value(interval.lo) + 1 == exact_value(extent);
      };
      if (extent->op != Op::Constant && std::ranges::none_of(stage.region, is_extent))
        add_unique(empty_if, make(Op::Eq, {extent, integer(0)}));
    }
    Exprs shape;
    for (const Interval &interval : stage.region) {
      const Linear extent =
          Prover(stage.needed_by).max(exact_value(interval.hi) - exact_value(interval.lo) + 1, {});
      if (typical_value(extent) >= max_extent) return {};
      shape.push_back(cast(Type::I32, to_expr(extent), Op::SatCast));
      if (empty_if.empty()) continue;
      // One extent of 0 empties the buffer; the others need only stay valid.
      if (shape.size() == 1) {
        shape.back() = make(Op::Select, {join(Op::Or, empty_if), integer(0), shape.back()});
      } else if (extent.range().lo < 0) {
        shape.back() = make(Op::Max, {shape.back(), integer(0)});
      }
    }
    return shape;
  }

  void fuse(ArrayId id, const Option &option) {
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
    for (Step &step : group.steps) {
      if (readers.contains(&step)) inline_stage(program_, group, step, id);
    }
    const bool is_written = std::ranges::count(group.output().arrays, id) != 0;
    group.placements.push_back(
        is_written ? Placement{id, Placement::Kind::Written,
                               "it has the same shape as the kernel's other outputs"}
                   : Placement{id, Placement::Kind::Inlined, option.reason});
  }

  void give_own_kernel(ArrayId id, const std::string &reason) {
    if (program_[id].is_shapeless()) give_shape(id);
    const Array &stage = program_[id];
    const std::vector<ArrayId> consumers = graph_.consumers_of(id);
    for (const ArrayId consumer : consumers) plan_.boundaries.push_back({id, consumer, reason});

    Group group{.name = pipeline_.name + "_" + stage.name, .domain = stage.shape};
    group.placements.push_back(
        {id, Placement::Kind::Written, consumers.empty() ? "it is an output" : reason});
    Step step{.arrays = {id}, .axes = output_axes(group, stage)};
    step.value =
        make({.op = Op::Tuple,
              .type = Type::Void,
              .args = {stage_value(program_, group, step, read(id, stage.type, point_of(step)))}});
    const bool has_rows = step.axis(Role::Row) != nullptr;
    group.tile_height = has_rows ? target_.tile_height : 1;
    group.tile_width = target_.tile_width * (target_.is_gpu && !has_rows ? target_.tile_height : 1);
    group.steps.push_back(std::move(step));
    plan_.groups.push_back(std::move(group));
  }

  static std::vector<StepAxis> output_axes(const Group &group, const Array &stage) {
    size_t tiled = stage.rank();
    while (tiled > 1 && as_integer(stage.shape[tiled - 1]).value_or(max_extent) <= most_channels)
      tiled--;
    std::vector<StepAxis> axes;
    for (size_t along = 0; along < stage.rank(); along++) {
      StepAxis axis{.along = along};
      if (along >= tiled)
        axis = {.role = Role::Fixed,
                .along = along,
                .hi = std::max<int64_t>(stage.shape[along]->value.integer - 1, 0)};
      if (along + 1 == tiled) axis.role = Role::Column;
      if (along + 2 == tiled) axis.role = Role::Row;
      axes.push_back(make_axis(group, stage.indices[along]->name, axis));
    }
    return axes;
  }

  /// Moves a shapeless stage's region to start at 0, and makes that its shape.
  void give_shape(ArrayId id) {
    Array &stage = program_[id];
    const Exprs shape = shape_in_memory(stage);
    const auto moved = [&](Exprs indices, Op op) {
      for (size_t axis = 0; axis < indices.size(); axis++)
        indices[axis] = make_exact(op, {indices[axis], cast(Type::I32, stage.region[axis].lo)});
      return indices;
    };
    std::vector<Var> indices;
    Exprs point;
    for (size_t axis = 0; axis < shape.size(); axis++) {
      indices.push_back(make_var(stage.indices[axis]->name, Type::I32));
      point.push_back(value_of(indices.back()));
      if (may_be_too_large(stage.region[axis])) {
        pipeline_.checks.push_back(
            {make(Op::Le, {shape[axis], integer(max_extent)}),
             fmt::format("too much of {} is read to hold it in memory", stage.name), stage.span});
      }
    }
    stage.definition = substitute(stage.definition, stage.indices, moved(point, Op::Add));
    stage.indices = indices;
    stage.shape = shape;
    for (Group &group : plan_.groups) {
      for (Step &step : group.steps) {
        const Expr value = rewrite(step.value, [&](const Expr &e) {
          return e->op == Op::Read && e->array == id ? with_args(e, moved(e->args, Op::Sub)) : e;
        });
        if (value != step.value) step.value = simplify(program_, value);
      }
    }
  }

  /// A halo alone fits in the slack above max_extent.
  static bool may_be_too_large(const Interval &interval) {
    return (exact_value(interval.hi) - exact_value(interval.lo)).range().hi >=
           max_extent + extent_slack;
  }

  Program &program_;
  Pipeline &pipeline_;
  const Target &target_;
  StageGraph graph_;
  /// Until the end, its lists run from last to first.
  Plan plan_;
};

}  // namespace

void fuse_stages(Module &module, const Target &target) {
  for (Pipeline &pipeline : std::exchange(module.program.pipelines, {})) {
    Plan plan = Fuser(module.program, pipeline, target).run();
    module.pipelines.push_back({std::move(pipeline), std::move(plan)});
  }
}

}  // namespace sluice
