#include "passes/plan/shared_reductions.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"
#include "passes/plan/cost_model.h"
#include "passes/plan/new_groups.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

std::vector<Var> variables_of(const Step &step) {
  std::vector<Var> point;
  point.reserve(step.axes.size());
  for (const StepAxis &axis : step.axes) point.push_back(axis.var);
  return point;
}

/// Moves the loop over the columns inside the tile. A warp goes along each row, or across the
/// columns of arrays that are reduced downwards.
void share_each_row(Group &group, bool runs_down) {
  Nest &nest = group.nest;
  if (nest.shares_rows()) return;
  const size_t column = nest.domain.size() - 1;
  nest.loops = {nest.tiles.back(), {column, 1, Mapping::Threads}};
  nest.loops[0].mapping = Mapping::Serial;
  nest.tiles.pop_back();
  if (column > 0)
    nest.loops.insert(runs_down ? nest.loops.end() : nest.loops.begin(),
                      {column - 1, 1, Mapping::Threads});
  group.set_tile(Role::Row, runs_down ? warp_threads : gpu_block_threads / warp_threads);
  group.set_tile(Role::Column, gpu_block_threads / group.tile_height() * gpu::points_per_thread);
}

/// The output step becomes the finish, after a new one that has a column for each term.
void add_column(Group &group, const Var &var, const SharedRange &range) {
  Step &finish = group.finish.emplace(group.output());
  for (StepAxis &axis : finish.axes) {
    axis = {.var = axis.var,
            .role = &axis == &finish.axes.back() ? Role::Row : Role::Outer,
            .along = axis.along,
            .end = group.nest.domain[axis.along]};
  }
  group.nest.domain.push_back(range.length);
  Step &terms = group.steps.back() = {.axes = finish.axes, .value = tuple({})};
  StepAxis column =
      make_axis(group, var->name, {.role = Role::Column, .along = finish.axes.size()});
  column.var = make_var(var->name, Type::I32, column.var->range, var->array);
  terms.axes.push_back(column);
  group.nest.tiles.clear();
  for (const StepAxis &axis : terms.axes)
    group.nest.tiles.push_back({axis.along, 1, Mapping::Blocks});
  share_each_row(group, range.runs_down);
}

Expr add_total(const Program &program, Step &terms, const Expr &e, const std::string &name) {
  const Var &column = terms.axes.back().var;
  const Expr term = simplify(program, term_at(e, value_of(column)));
  terms.value = with_results(terms.value, [&](Exprs &results) { results.push_back(term); });
  const std::string full_name = name + "_" + std::string(name_of(e->reduction));
  const std::optional<ArrayId> array = e->vars[0]->array;
  Combiner::Part &part = terms.totals.parts.emplace_back(
      Combiner::Part{.reduction = e->reduction, .counter = e->vars[0]});
  if (finds_position(e->reduction)) {
    part.total = make_var(full_name, Type::I32, column->range, array);
    part.best = make_var(name + "_best", term->type, Range::of_type(term->type), array);
    return value_at(ranges_of(e)[0], value_of(part.total));
  }
  const Range partial =
      hull(Ranges(program).of(e), Range::of_value(e->type, identity_of(e->reduction, e->type)));
  part.total = make_var(full_name, e->type, partial, array);
  part.is_long =
      e->reduction == Reduction::Sum && is_long_sum(program, e->type, column->range.hi + 1);
  return value_of(part.total);
}

bool fits(const Group &group, const SharedRange &range) {
  return equal(range.length, group.nest.domain.back()) && range.runs_down == group.runs_down();
}

}  // namespace

void add_finish(Group &group) {
  const std::vector<StepAxis> &axes = group.output().axes;
  share_each_row(group, false);
  group.finish = {.axes = {axes.begin(), axes.end() - 1}, .value = tuple({})};
}

void share_rows(const Program &program, Group &group) {
  if (group.is_update || has_terms(program, group) || !group.nest.reductions.empty() ||
      (!group.finish && (group.steps.size() > 1 || !group.row_stages.empty() ||
                         group.given_tile().file != nullptr || !has_natural_order(group))))
    return;
  const Step last = *group.all_steps().back();
  const auto share = [&](const Expr &e, const SharedRange &range, const std::string &name) {
    if (!group.finish) add_column(group, e->vars[0], range);
    return fits(group, range) ? add_total(program, group.steps.back(), e, name) : e;
  };
  const Expr value = replace_suitable(program, last.value, variables_of(last), share,
                                      program[last.arrays.front()].name);
  group.all_steps().back()->value = value;
}

std::optional<RowStage> row_stage_for(const Program &program, const Group &group, ArrayId id,
                                      const std::vector<Use> &uses, const Target &target) {
  const Array &stage = program[id];
  const std::vector<StepAxis> &axes = group.output().axes;
  if (!target.is_gpu || group.is_update || has_terms(program, group) || group.runs_down() ||
      !group.nest.reductions.empty() || axes.size() < 2 || axes.back().role != Role::Column ||
      !has_natural_order(group) ||
      (group.is_given(Role::Row) && gpu_block_threads % group.tile_height() != 0))
    return std::nullopt;
  RowStage shared{.terms = {.axes = axes, .value = tuple({})},
                  .result = {.arrays = {id}, .axes = {axes.begin(), axes.end() - 1}}};
  const Exprs row = point_of(shared.result);
  const auto follows_row = [&](const Use &use) {
    return group.finish && use.step == &*group.finish;
  };
  const auto is_at_own_row = [&](const Use &use) {
    const bool is_in_tile = group.is_staged(*use.step) && use.step->axis(Role::Column) != nullptr;
    // With no shape, it may have no value where nothing is sure to read it.
    return equal(use.read->args, row) && !is_in_tile &&
           (stage.is_shapeless()
                ? !use.is_guarded && !follows_row(use)
                : equal(stage.shape, {group.nest.domain.begin(), group.nest.domain.end() - 1}));
  };
  if (!std::ranges::all_of(uses, is_at_own_row) || std::ranges::all_of(uses, follows_row))
    return std::nullopt;
  const auto share = [&](const Expr &e, const SharedRange &range, const std::string &name) {
    return fits(group, range) ? add_total(program, shared.terms, e, name) : e;
  };
  shared.result.value = replace_suitable(program, substitute(stage.definition, stage.indices, row),
                                         variables_of(shared.result), share, stage.name);
  if (shared.terms.totals.empty() || has_long_reduction(shared.result.value)) return std::nullopt;
  return shared;
}

void add_row_stage(Group &group, RowStage stage) {
  share_each_row(group, false);
  group.row_stages.insert(group.row_stages.begin(), std::move(stage));
}

}  // namespace sluice
