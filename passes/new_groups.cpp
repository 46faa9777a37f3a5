#include "passes/new_groups.h"

#include "passes/collisions.h"
#include "passes/cost_model.h"
#include "passes/inlining.h"
#include "passes/simplify.h"
#include "passes/symbolic.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

constexpr int64_t long_points_per_call = 16;

std::vector<StepAxis> output_axes(const Group &group, const std::vector<Var> &indices) {
  const Exprs &domain = group.domain;
  size_t tiled = domain.size();
  while (tiled > 1 && as_integer(domain[tiled - 1]).value_or(max_extent) <= most_channels) tiled--;
  std::vector<StepAxis> axes;
  for (size_t along = 0; along < domain.size(); along++) {
    StepAxis axis{.along = along};
    if (along >= tiled)
      axis = {.role = Role::Fixed,
              .along = along,
              .hi = std::max<int64_t>(domain[along]->value.integer - 1, 0)};
    if (along + 1 == tiled) axis.role = Role::Column;
    if (along + 2 == tiled) axis.role = Role::Row;
    axes.push_back(make_axis(group, indices[along]->name, axis));
  }
  return axes;
}

/// The leading ranges that the host knows become the kernel's axes. Each point loops over the rest.
Expr start_update(const Program &program, ArrayId id, Group &group, Step &step) {
  const Expr &stores = program[id].definition;
  const std::vector<ReductionRange> ranges = ranges_of(stores);
  const auto inner = std::ranges::find_if(ranges, [](const ReductionRange &range) {
    return !is_entry_value(range.start) || !is_entry_value(range.end);
  });
  std::vector<Var> vars;
  for (const ReductionRange &range : std::span(ranges.begin(), inner)) {
    group.domain.push_back(count_of(range));
    vars.push_back(range.var);
  }
  group.update = id;
  step.axes = output_axes(group, vars);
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

Group group_for(const Program &program, ArrayId id, const Target &target) {
  const Array &array = program[id];
  Group group;
  Step step{.arrays = {id}};
  if (array.base) {
    step.value = tuple({start_update(program, id, group, step)});
  } else {
    group.domain = array.shape;
    step.axes = output_axes(group, array.indices);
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

void add_output(const Program &program, Step &step, ArrayId id) {
  step.arrays.insert(step.arrays.begin(), id);
  step.value = with_results(step.value, [&](Exprs &results) {
    results.insert(results.begin(), read(id, program[id].type, point_of(step)));
  });
}

void fit_tile_to_work(Group &group, const Target &target) {
  if (target.selects_vectors || group.finish || group.steps.size() > 1 || group.tile_height > 1 ||
      !has_long_reduction(group.output().value))
    return;
  group.tile_width = target.is_gpu ? gpu_block_threads : long_points_per_call;
}

}  // namespace sluice
