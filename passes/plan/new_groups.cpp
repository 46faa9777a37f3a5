#include "passes/plan/new_groups.h"

#include <llvm/ADT/STLExtras.h>

#include <fmt/format.h>
#include "ir/sorting.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/footprint.h"
#include "passes/analysis/read_patterns.h"
#include "passes/analysis/shared_ranges.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"
#include "passes/plan/inlining.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/tuning/tuning.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// A schedule may unroll an axis of this many points, as if they were a pixel's channels.
constexpr int64_t most_unrolled_points = 16;
constexpr int64_t least_marched_extent = 16;

/// Sets out the loops of a kernel whose domain is known.
class NestBuilder {
 public:
  NestBuilder(const Program &program, const Schedule &schedule, const Array &array,
              const std::vector<Var> &indices, const Target &target, Group &group)
      : indices_(indices),
        target_(target),
        tuning_(tuning_of(target)),
        group_(group),
        nest_(group.nest) {
    for (const Var &index : indices)
      given_.push_back(given_axis(program, schedule, array, index->name, target));
  }

  /// Has the kernel march along an axis, as a GPU's does for a stencil in three dimensions.
  void march_along(size_t along) { own_march_ = along; }

  /// With `has_channels`, a few points along the last axes go together, as a pixel's channels do.
  Step run(const std::vector<size_t> &order, bool has_channels) {
    size_t tiled = order.size();
    while (tiled > 1 && is_fixed(order[tiled - 1], has_channels)) tiled--;
    Step step{.arrays = {group_.result}};
    step.axes.resize(order.size());
    for (const auto &[depth, along] : llvm::enumerate(order)) {
      StepAxis axis{.along = along};
      axis.role = depth >= tiled       ? Role::Fixed
                  : depth + 1 == tiled ? Role::Column
                  : depth + 2 == tiled ? Role::Row
                  : is_tiled(along)    ? Role::Plane
                                       : Role::Outer;
      if (axis.role == Role::Fixed)
        axis.hi = std::max<int64_t>(nest_.domain[along]->value.integer - 1, 0);
      step.axes[along] = make_axis(group_, indices_[along]->name, axis);
    }
    const StepAxis *march = march_of(step);
    for (const size_t along : std::span(order).first(tiled))
      nest_.tiles.push_back({along, extent_for(step, step.axes[along], march), Mapping::Blocks});
    if (march != nullptr) {
      nest_.loops.push_back({march->along});
      step.computed_in = {march->along};
    }
    return step;
  }

 private:
  [[nodiscard]] bool is_fixed(size_t along, bool has_channels) const {
    const GivenAxis &given = given_[along];
    const int64_t extent = as_integer(nest_.domain[along]).value_or(max_extent);
    if (given.mapping == Mapping::Unrolled) return extent <= most_unrolled_points;
    return has_channels && extent <= most_channels && given.march == nullptr &&
           (given.tile == nullptr || given.tile_extent == extent) &&
           given.mapping.value_or(Mapping::Serial) == Mapping::Serial;
  }

  [[nodiscard]] bool is_tiled(size_t along) const {
    const GivenAxis &given = given_[along];
    return along == own_march_ || given.tile_extent > 1 || given.march != nullptr ||
           given.map != nullptr;
  }

  /// A CPU goes down each tile row by row, unless the schedule says otherwise.
  [[nodiscard]] const StepAxis *march_of(const Step &step) const {
    const StepAxis *march = own_march_ && step.axes[*own_march_].role == Role::Plane
                                ? &step.axes[*own_march_]
                                : nullptr;

    for (const StepAxis &axis : step.axes) {
      const GivenAxis &given = given_[axis.along];
      const bool is_serial =
          target_.is_gpu && given.mapping == Mapping::Serial && axis.role != Role::Fixed;
      const Directive *line = is_serial ? given.map : given.march;
      if (line == nullptr) continue;
      if (axis.role == Role::Column)
        throw line->refusal(fmt::format(
            "{} is the innermost loop, whose points go side by side; `reorder` chooses that loop",
            axis.var->name));
      if (march != nullptr)
        throw line->refusal(fmt::format("the kernel already marches along {}", march->var->name));
      march = &axis;
    }
    return march != nullptr || target_.is_gpu ? march : step.axis(Role::Row);
  }

  [[nodiscard]] int64_t extent_for(const Step &step, const StepAxis &axis,
                                   const StepAxis *march) const {
    if (axis.role == Role::Plane) return &axis == march ? tuning_.tile_depth : 2;
    if (axis.role == Role::Row)
      return step.axis(Role::Plane) != nullptr && &axis != march &&
                     (!target_.is_gpu || march == nullptr)
                 ? tuning_.rows_of_deep_tile
                 : tuning_.tile_height;
    if (axis.role == Role::Outer) return 1;
    // With one row at a time, a GPU's threads all stand along it.
    const StepAxis *row = step.axis(Role::Row);
    return tuning_.tile_width *
           (target_.is_gpu && (row == nullptr || row == march) ? tuning_.tile_height : 1);
  }

  const std::vector<Var> &indices_;
  const Target &target_;
  const Tuning &tuning_;
  Group &group_;
  Nest &nest_;
  std::vector<GivenAxis> given_;
  std::optional<size_t> own_march_;
};

/// Whether a GPU's kernel does well to march along the third axis from the end.
bool has_deep_stencil(const Program &program, const Schedule &schedule, const Group &group,
                      const std::vector<Var> &indices) {
  const Array &array = program[group.result];
  const auto is_long = [](const Expr &extent) {
    return as_integer(extent).value_or(max_extent) >= least_marched_extent;
  };
  const auto sets_loops = [&](const Directive &line) {
    return line.kind == Directive::Kind::Ring ||
           (line.array.names(array) && !line.axes.empty() && line.kind != Directive::Kind::Tile);
  };
  return indices.size() >= 3 && !array.is_recurrence &&
         !has_long_reduction(group.is_update ? store_in(array.definition) : array.definition) &&
         std::ranges::all_of(std::span(group.nest.domain).last(3), is_long) &&
         std::ranges::none_of(schedule, sets_loops) &&
         (!group.is_update || store_in(array.definition)->op == Op::Store) &&
         has_stencil_along(program, array.definition, indices.end()[-3]);
}

Step scheduled_step(const Program &program, const Schedule &schedule,
                    const std::vector<Var> &indices, const Target &target, Group &group) {
  const Array &array = program[group.result];
  const bool has_loop_around = contains(array.definition, [](const Expr &e) {
    return is_reduce(e) && !e->vars.empty() && e->vars[0]->loop.is_outside();
  });
  const bool has_planes = !target.selects_vectors && !has_loop_around &&
                          has_shared_planes(program, array) &&
                          !names_loops(schedule, array, {indices[0]});
  std::vector<size_t> order = loop_order(schedule, array, indices);
  if (has_planes) sort_by(order, [](size_t along) { return along == 0; });
  NestBuilder builder(program, schedule, array, indices, target, group);
  if (target.is_gpu && has_deep_stencil(program, schedule, group, indices))
    builder.march_along(indices.size() - 3);
  return builder.run(order, !has_loop_around);
}

/// The leading ranges that the host knows become the kernel's axes. Each point loops over the rest.
Step update_step(const Program &program, const Schedule &schedule, const Target &target,
                 Group &group) {
  const Array &update = program[group.result];
  const Expr &stores = update.definition;
  const std::vector<ReductionRange> ranges = ranges_of(stores);
  auto inner = std::ranges::find_if(ranges, [](const ReductionRange &range) {
    return !is_entry_value(range.start) || !is_entry_value(range.end);
  });
  const size_t owners = target.is_plain_c() ? owning_ranges(stores) : 0;
  const bool is_owned =
      owners > 0 &&
      !names_loops(schedule, update,
                   {stores->vars.begin() + static_cast<ptrdiff_t>(owners), stores->vars.end()});
  if (is_owned) inner = ranges.begin() + static_cast<ptrdiff_t>(owners);
  std::vector<Var> vars;
  for (const ReductionRange &range : std::span(ranges.begin(), inner)) {
    group.nest.domain.push_back(count_of(range));
    vars.push_back(range.var);
  }
  Step step = scheduled_step(program, schedule, vars, target, group);
  step.arrays = defined_with(program, group.result);
  // Points of a scatter may meet at one element, and a CPU has no atomics.
  if (!target.is_gpu && !is_owned && !update.has_distinct_targets &&
      store_in(stores)->op == Op::Scatter) {
    for (NestLoop &loop : group.nest.tiles) loop.mapping = Mapping::Serial;
  }
  Exprs values = point_of(step);
  for (size_t i = 0; i < values.size(); i++) values[i] = value_at(ranges[i], values[i]);
  const Expr rest = inner == ranges.end()
                        ? stores->args.back()
                        : reduce(Reduction::Each, {inner, ranges.end()}, stores->args.back());
  step.value = tuple({simplify(program, rewrite(substitute(rest, vars, values), [&](const Expr &e) {
                                 return is_store(e) && update.companions.empty()
                                            ? with_array(e, group.result)
                                            : e;
                               }))});
  return step;
}

}  // namespace

Group group_for(const Program &program, ArrayId id, const Target &target,
                const Schedule &schedule) {
  const Array &array = program[id];
  Group group{.result = id, .is_update = array.kind == Array::Kind::Update};
  Step step;
  if (group.is_update) {
    step = update_step(program, schedule, target, group);
  } else if (const std::optional<Array> terms = atomic_terms(program, array, target)) {
    group.nest.domain = terms->shape;
    group.atomic_totals[id] = array.definition->reduction;
    step = NestBuilder(program, {}, array, terms->indices, target, group).run({0}, false);
    step.value = tuple({substitute(terms->definition, terms->indices, point_of(step))});
  } else {
    group.nest.domain = array.shape;
    step = scheduled_step(program, schedule, array.indices, target, group);
    step.value = tuple({stage_value(program, group, step, read(id, array.type, point_of(step)))});
  }
  group.steps.push_back(std::move(step));
  return group;
}

Expr with_results(const Expr &value, const std::function<void(Exprs &)> &edit) {
  return with_lets_kept(value, [&](const Expr &ending) {
    Exprs results = ending->args;
    edit(results);
    return with_args(ending, std::move(results));
  });
}

void add_output(Step &step, ArrayId id, const Expr &value) {
  step.arrays.insert(step.arrays.begin(), id);
  step.value =
      with_results(step.value, [&](Exprs &results) { results.insert(results.begin(), value); });
}

}  // namespace sluice
