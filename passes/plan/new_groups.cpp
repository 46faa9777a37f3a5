#include "passes/plan/new_groups.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"
#include "passes/cpu/planner.h"
#include "passes/plan/given_loops.h"
#include "passes/plan/inlining.h"
#include "passes/plan/shared_reductions.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// With `has_channels`, a few points along the last axes go together, as a pixel's channels do.
std::vector<StepAxis> output_axes(const Group &group, const std::vector<Var> &indices,
                                  const std::vector<size_t> &order, bool has_channels) {
  const Exprs &domain = group.domain;
  size_t tiled = domain.size();
  while (has_channels && tiled > 1 &&
         as_integer(domain[order[tiled - 1]]).value_or(max_extent) <= most_channels)
    tiled--;
  std::vector<StepAxis> axes(domain.size());
  for (const auto &[depth, along] : llvm::enumerate(order)) {
    StepAxis axis{.along = along};
    if (depth >= tiled)
      axis = {.role = Role::Fixed,
              .along = along,
              .hi = std::max<int64_t>(domain[along]->value.integer - 1, 0)};
    if (depth + 1 == tiled) axis.role = Role::Column;
    if (depth + 2 == tiled) axis.role = Role::Row;
    axes[along] = make_axis(group, indices[along]->name, axis);
  }
  return axes;
}

/// An index that is staged one value at a time goes outside the tile.
std::vector<StepAxis> scheduled_axes(const Group &group, const Array &array,
                                     const std::vector<Var> &indices, const Schedule &schedule) {
  std::vector<size_t> order = loop_order(schedule, array.name, indices);
  for (const Directive &line : schedule) {
    if (line.kind != Directive::Kind::Stage || line.axes.empty()) continue;
    const auto per = std::ranges::find_if(
        order, [&](size_t along) { return indices[along]->name == line.axes[0].name; });
    if (per != order.end() && order.size() > 2) std::rotate(order.begin(), per, per + 1);
  }
  const bool has_rounds = contains(array.definition, [](const Expr &e) {
    return e->op == Op::Reduce && !e->vars.empty() &&
           e->vars[0]->nesting == Variable::Nesting::Outside;
  });
  return output_axes(group, indices, order, !has_rounds);
}

/// The leading ranges that the host knows become the kernel's axes. Each point loops over the rest.
Expr start_update(const Program &program, ArrayId id, const Target &target,
                  const Schedule &schedule, Group &group, Step &step) {
  const Expr &stores = program[id].definition;
  const std::vector<ReductionRange> ranges = ranges_of(stores);
  auto inner = std::ranges::find_if(ranges, [](const ReductionRange &range) {
    return !is_entry_value(range.start) || !is_entry_value(range.end);
  });
  const size_t owners = target.is_plain_c() && schedule.empty() ? cpu::owning_ranges(stores) : 0;
  group.owns_targets = owners > 0;
  if (owners > 0) inner = ranges.begin() + static_cast<ptrdiff_t>(owners);
  std::vector<Var> vars;
  for (const ReductionRange &range : std::span(ranges.begin(), inner)) {
    group.domain.push_back(count_of(range));
    vars.push_back(range.var);
  }
  group.update = id;
  step.axes = scheduled_axes(group, program[id], vars, schedule);
  Exprs values = point_of(step);
  for (size_t i = 0; i < values.size(); i++) values[i] = value_at(ranges[i], values[i]);
  const Expr rest = inner == ranges.end()
                        ? stores->args.back()
                        : reduce(Reduction::Each, {inner, ranges.end()}, stores->args.back());
  return simplify(program, rewrite(substitute(rest, vars, values), [&](const Expr &e) {
                    return is_store(e) ? with_array(e, id) : e;
                  }));
}

}  // namespace

Group group_for(const Program &program, ArrayId id, const Target &target,
                const Schedule &schedule) {
  const Array &array = program[id];
  Group group;
  Step step{.arrays = {id}};
  if (array.kind == Array::Kind::Update) {
    step.value = tuple({start_update(program, id, target, schedule, group, step)});
  } else if (const std::optional<Array> terms = gathered_terms(program, array, target)) {
    group.domain = terms->shape;
    group.gathered[id] = array.definition->reduction;
    step.axes = output_axes(group, terms->indices, {0}, false);
    step.value = tuple({substitute(terms->definition, terms->indices, point_of(step))});
  } else {
    group.domain = array.shape;
    step.axes = target.is_plain_c() && schedule.empty() && cpu::has_shared_planes(program, array)
                    ? output_axes(group, array.indices, {1, 2, 0}, true)
                    : scheduled_axes(group, array, array.indices, schedule);
    step.value = tuple({stage_value(program, group, step, read(id, array.type, point_of(step)))});
  }
  const bool has_rows = step.axis(Role::Row) != nullptr;
  group.tile_height = has_rows ? target.tile_height : 1;
  group.tile_width = target.tile_width * (target.is_gpu && !has_rows ? target.tile_height : 1);
  group.steps.push_back(std::move(step));
  return group;
}

Expr with_results(const Expr &value, const std::function<void(Exprs &)> &edit) {
  if (value->op == Op::Let)
    return with_args(value, {value->args[0], with_results(value->args[1], edit)});
  Exprs results = value->args;
  edit(results);
  return with_args(value, std::move(results));
}

void add_output(Step &step, ArrayId id, const Expr &value) {
  step.arrays.insert(step.arrays.begin(), id);
  step.value =
      with_results(step.value, [&](Exprs &results) { results.insert(results.begin(), value); });
}

}  // namespace sluice
