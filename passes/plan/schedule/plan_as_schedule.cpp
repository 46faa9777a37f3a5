#include "passes/plan/schedule/plan_as_schedule.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/plan/schedule/honoured_lines.h"
#include "passes/plan/schedule/schedule_lines.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;
using Role = StepAxis::Role;
using Axes = std::vector<Directive::Axis>;

class ScheduleWriter {
 public:
  ScheduleWriter(const Program &program, const PlannedPipeline &planned, const Target &target)
      : program_(program), planned_(planned), target_(target) {
    for (const Parameter &parameter : planned.pipeline.parameters)
      source_names_.push_back(parameter.name);
    for (const Array &array : program.arrays) {
      if (array.assignment > 0 || array.kind == Array::Kind::Table)
        source_names_.push_back(array.name);
    }
    for (const Group &group : planned.plan.groups) {
      for (const Placement &placement : group.placements)
        assignments_[program[placement.array].name].insert(program[placement.array].assignment);
    }
  }

  std::string run() {
    for (const Group &group : planned_.plan.groups) {
      text_ += fmt::format("{}  // {}\n", text_.empty() ? "" : "\n", group.name);
      add_outputs(group);
      add_loops(group);
      add_inner_loops(group);
      add_stages(group);
    }
    return fmt::format("schedule {} for {} {{\n{}}}\n", planned_.pipeline.name, target_.name,
                       text_);
  }

 private:
  [[nodiscard]] ArrayName name_of(ArrayId id) const {
    const Array &array = program_[id];
    const auto found = assignments_.find(array.name);
    const auto numbered =
        found == assignments_.end() ? 0 : found->second.size() - found->second.count(0);
    return {array.name, numbered > 1 ? array.assignment : 0};
  }

  /// One name may stand for arrays that the plan treats differently, and no line then fits them
  /// all.
  bool add(const Directive &line) {
    const std::string text = to_string(line);
    const auto conflicts = [&](const Directive &other) { return contradicts(other, line); };
    const auto can_be_named = [&](const ArrayName &name) {
      return name.text.empty() || may_be_scheduled(name.text, source_names_);
    };
    if (std::ranges::any_of(lines_,
                            [&](const Directive &other) { return to_string(other) == text; }))
      return true;
    if (!can_be_named(line.array) || !can_be_named(line.kernel) ||
        !is_honoured(program_, planned_, line, target_) || std::ranges::any_of(lines_, conflicts) ||
        std::ranges::any_of(planned_.pipeline.schedule, conflicts))
      return false;
    lines_.push_back(line);
    text_ += fmt::format("  {};\n", text);
    return true;
  }

  bool add(Kind kind, ArrayId id, const Axes &axes = {}) { return add({kind, name_of(id), axes}); }

  /// For every kernel if that is so, and otherwise for this one.
  bool add_for_stage(Kind kind, ArrayId id, const Group &group, const Axes &axes = {}) {
    return add(kind, id, axes) || add({kind, name_of(id), axes, name_of(group.result)});
  }

  void add_outputs(const Group &group) {
    add(group.is_on_host && !program_[group.result].is_upload ? Kind::Host : Kind::Materialize,
        group.result);
    for (const ArrayId id : group.written()) {
      if (id != group.result) add({Kind::Materialize, name_of(id), {}, name_of(group.result)});
    }
  }

  void add_loops(const Group &group) {
    const Step &output = group.output();
    // A shared reduction's axis is not the result's.
    const auto is_index = [&](const StepAxis &axis) {
      return !group.nest.shares_rows() || !axis.var->array;
    };
    Axes order;
    Axes tile;
    Axes shares;
    for (const NestLoop &loop : group.nest.tiles) {
      const StepAxis &axis = output.axes[loop.axis];
      if (is_index(axis) && (axis.role != Role::Column || !loop.is_fitted))
        order.push_back({axis.var->name});
      if (axis.is_tiled() && !loop.is_fitted)
        tile.push_back({.name = axis.var->name, .extent = loop.step});
    }
    for (const Role role : {Role::Row, Role::Column, Role::Fixed}) {
      for (const StepAxis &axis : output.axes) {
        if (axis.role != role || !is_index(axis)) continue;
        if (std::ranges::count(order, axis.var->name, &Directive::Axis::name) == 0)
          order.push_back({axis.var->name});
        if (role != Role::Fixed && share_of(group, axis) > 1)
          shares.push_back({.name = axis.var->name, .extent = share_of(group, axis)});
      }
    }
    if (order.size() > 1) add(Kind::Reorder, group.result, order);
    if (!tile.empty()) add(Kind::Tile, group.result, tile);
    if (const StepAxis *axis = group.marched_axis(output))
      add(Kind::March, group.result, {{axis->var->name}});
    if (!shares.empty())
      add(has_register_block(group) ? Kind::Registers : Kind::Split, group.result, shares);
    const StepAxis *column = output.axis(Role::Column);
    if (column == nullptr || !is_index(*column) || share_of(group, *column) > 1 ||
        mapping_of(group, *column) == Mapping::Unrolled)
      return;
    add(Kind::Map, group.result,
        {{.name = column->var->name, .mapping = mapping_of(group, *column)}});
  }

  void add_inner_loops(const Group &group) {
    for (const InnerLoop &loop : inner_loops_of(group, target_)) {
      const std::optional<ArrayId> owner = loop.var->array;
      if (!owner) continue;
      add(loop.split > 0 ? Kind::Split : Kind::Map, *owner,
          {{.name = loop.var->name, .extent = loop.split, .mapping = loop.mapping}});
    }
  }

  void add_held(ArrayId id, const Step *step, const Group &group) {
    const bool is_ring = step != nullptr && step->ring > 1;
    if (!is_ring ||
        !add_for_stage(Kind::Ring, id, group, {{group.axis_name(group.nest.march()->axis)}}))
      add_for_stage(Kind::Stage, id, group);
  }

  void add_stages(const Group &group) {
    for (const Step &step : group.steps) {
      if (step.source) add_held(*step.source, &step, group);
    }
    for (const Placement &placement : group.placements) {
      const Array &stage = program_[placement.array];
      if (placement.kind == Placement::Kind::Staged)
        add_held(placement.array, group.staging(placement.array), group);
      // The zeros that an array starts as are no assignment to name.
      if (placement.kind == Placement::Kind::Inlined &&
          (stage.assignment > 0 || assignments_.at(stage.name).size() == 1))
        add_for_stage(Kind::Inline, placement.array, group);
    }
  }

  const Program &program_;
  const PlannedPipeline &planned_;
  const Target &target_;
  std::vector<std::string> source_names_;
  /// Those that kernels compute, for each name.
  std::map<std::string, std::set<int>> assignments_;
  Schedule lines_;
  std::string text_;
};

}  // namespace

std::string plan_as_schedule(const Program &program, const PlannedPipeline &planned,
                             const Target &target) {
  return ScheduleWriter(program, planned, target).run();
}

}  // namespace sluice
