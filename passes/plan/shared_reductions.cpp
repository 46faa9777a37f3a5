#include "passes/plan/shared_reductions.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"
#include "passes/lower/flatten.h"
#include "passes/plan/cost_model.h"
#include "passes/plan/given_loops.h"
#include "passes/plan/new_groups.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;
using Replacement =
    std::function<Expr(const Expr &reduction, const SharedRange &range, const std::string &name)>;

constexpr int64_t points_per_thread = 8;
/// One thread does better with a shorter row.
constexpr int64_t least_shared_row = 8;

/// Whether `var` runs along the read's rows, past any channels.
bool runs_along(const Program &program, const Expr &read, const Var &var) {
  const Exprs &shape = program[read->array].shape;
  size_t axis = read->args.size() - 1;
  while (axis > 0 && !shape.empty() &&
         as_integer(shape[axis]).value_or(max_extent) <= most_channels)
    axis--;
  return linearize(read->args[axis]).factor_of(value_of(var)) != 0;
}

std::optional<SharedRange> shared_range(const Program &program, const Expr &e,
                                        const std::vector<Var> &point) {
  if (e->reduction == Reduction::Each || must_keep_order(program, e)) return std::nullopt;
  const ReductionRange range = ranges_of(e)[0];
  Invariants known;
  for (const Var &var : point) known.add(var);
  const bool is_short_row = point.size() == 1 && spans_short_rows(program, e);
  if (range.step != 1 || !(is_long(range) || is_short_row) || !is_entry_value(range.start) ||
      !is_entry_value(range.end) || !known.include(e) ||
      range.var->nesting == Variable::Nesting::Outside)
    return std::nullopt;
  const auto has_read_along = [&](const Var &var) {
    return contains(e, [&](const Expr &node) {
      return node->op == Op::Read && uses(node, range.var) && runs_along(program, node, var) &&
             (point.empty() || uses(node, point.back()) || point.size() > 1);
    });
  };
  if (point.empty()) return SharedRange{count_of(range)};
  if (!has_read_along(point.back()))
    return has_read_along(range.var) ? std::optional(SharedRange{count_of(range)}) : std::nullopt;
  // Neighbouring points read neighbouring elements. With a thread for each, a whole plane of them
  // is work enough, and so is a window that slides with the point.
  const bool slides = has_read_along(range.var);
  if (point.size() > 1 || slides || range.var->nesting == Variable::Nesting::Inside)
    return std::nullopt;
  return SharedRange{count_of(range), true};
}

/// Replaces the suitable reductions that are computed whenever `e` is. `name` is a Let's.
Expr replace_suitable(const Program &program, const Expr &e, const std::vector<Var> &point,
                      const Replacement &replacement, const std::string &name) {
  if (e->op == Op::Reduce) {
    const std::optional<SharedRange> range = shared_range(program, e, point);
    return range ? replacement(e, *range, name) : e;
  }
  Exprs args = e->args;
  for (size_t i = 0; i < args.size() && (i == 0 || !e->guards); i++) {
    args[i] = replace_suitable(program, args[i], point, replacement,
                               e->op == Op::Let && i == 0 ? e->vars[0]->name : name);
  }
  return with_args(e, std::move(args));
}

std::vector<Var> variables_of(const Step &step) {
  std::vector<Var> point;
  point.reserve(step.axes.size());
  for (const StepAxis &axis : step.axes) point.push_back(axis.var);
  return point;
}

/// A warp goes along each row, or across the columns that run down.
void set_tile(Group &group) {
  group.tile_height = group.runs_down           ? warp_threads
                      : group.domain.size() > 1 ? gpu_block_threads / warp_threads
                                                : 1;
  group.tile_width = gpu_block_threads / group.tile_height * points_per_thread;
}

/// The output step becomes the finish, after a new one that has a column for each term.
void add_column(Group &group, const std::string &name, const SharedRange &range) {
  Step &finish = group.finish.emplace(group.output());
  for (StepAxis &axis : finish.axes) {
    axis = {.var = axis.var,
            .role = &axis == &finish.axes.back() ? Role::Row : Role::Outer,
            .along = axis.along,
            .end = group.domain[axis.along]};
  }
  group.domain.push_back(range.length);
  group.runs_down = range.runs_down;
  Step &terms = group.steps.back() = {.axes = finish.axes, .value = tuple({})};
  terms.axes.push_back(make_axis(group, name, {.role = Role::Column, .along = finish.axes.size()}));
  set_tile(group);
}

/// What a reduction combines at the `position`th value of its first range.
Expr term_at(const Expr &e, const Expr &position) {
  std::vector<ReductionRange> ranges = ranges_of(e);
  const ReductionRange first = ranges[0];
  ranges.erase(ranges.begin());
  return substitute(ranges.empty() ? e->args.back() : reduce(e->reduction, ranges, e->args.back()),
                    {first.var}, {value_at(first, position)});
}

Expr add_total(const Program &program, Step &terms, std::vector<RowTotal> &totals, const Expr &e,
               const std::string &name) {
  const Var &column = terms.axes.back().var;
  const Expr term = simplify(program, term_at(e, value_of(column)));
  terms.value = with_results(terms.value, [&](Exprs &results) { results.push_back(term); });
  const std::string full_name = name + "_" + std::string(name_of(e->reduction));
  if (finds_position(e->reduction)) {
    totals.push_back({e->reduction, make_var(full_name, Type::I32, column->range),
                      make_var(name + "_best", term->type)});
    return value_at(ranges_of(e)[0], value_of(totals.back().var));
  }
  const Range partial =
      hull(Ranges(program).of(e), Range::of_value(e->type, identity_of(e->reduction, e->type)));
  totals.push_back({e->reduction, make_var(full_name, e->type, partial)});
  return value_of(totals.back().var);
}

bool fits(const Group &group, const SharedRange &range) {
  return equal(range.length, group.domain.back()) && range.runs_down == group.runs_down;
}

/// Whether `e`, at `var`, is or reads a reduction along rows.
bool has_rows(const Program &program, const Expr &e, const Var &var, int depth = 4) {
  if (shared_range_of(program, {.indices = {var}, .definition = e})) return true;
  return depth > 0 && contains(e, [&](const Expr &node) {
           if (node->op != Op::Read || node->args.size() != 1 || !is_ref(node->args[0], var))
             return false;
           const Array &stage = program[node->array];
           return stage.kind == Array::Kind::Stage && stage.reason_to_store.empty() &&
                  has_rows(program, stage.definition, stage.indices[0], depth - 1);
         });
}

}  // namespace

std::optional<SharedRange> shared_range_of(const Program &program, const Array &stage) {
  std::optional<SharedRange> first;
  const auto measure = [&](const Expr &e, const SharedRange &range, const std::string &) {
    if (!first) first = range;
    return e;
  };
  replace_suitable(program, stage.definition, stage.indices, measure, "");
  return first;
}

bool spans_short_rows(const Program &program, const Expr &reduction) {
  const ReductionRange range = ranges_of(reduction)[0];
  return reduction->vars.size() == 1 && range.count() >= least_shared_row &&
         contains(reduction, [&](const Expr &e) {
           if (e->op != Op::Read || e->args.size() != 2) return false;
           const Exprs &shape = program[e->array].shape;
           return !shape.empty() && shape[0]->op != Op::Constant && equal(shape[1], range.end) &&
                  e->args[0]->op == Op::Variable && is_ref(e->args[1], range.var);
         });
}

void add_finish(Group &group) {
  const std::vector<StepAxis> &axes = group.output().axes;
  if (!group.takes_whole_rows()) set_tile(group);
  group.finish = {.axes = {axes.begin(), axes.end() - 1}, .value = tuple({})};
}

void share_rows(const Program &program, Group &group) {
  if (group.update || (!group.finish && (group.steps.size() > 1 || !group.row_stages.empty() ||
                                         group.given_tile || !has_natural_order(group))))
    return;
  const Step last = *group.all_steps().back();
  const auto share = [&](const Expr &e, const SharedRange &range, const std::string &name) {
    if (!group.finish) add_column(group, e->vars[0]->name, range);
    return fits(group, range) ? add_total(program, group.steps.back(), group.totals, e, name) : e;
  };
  const Expr value = replace_suitable(program, last.value, variables_of(last), share,
                                      program[last.arrays.front()].name);
  group.all_steps().back()->value = value;
}

std::optional<RowStage> row_stage_for(const Program &program, const Group &group, ArrayId id,
                                      const std::vector<Use> &uses, const Target &target) {
  const Array &stage = program[id];
  const std::vector<StepAxis> &axes = group.output().axes;
  if (!target.is_gpu || group.update || group.runs_down || !group.rounds.empty() ||
      axes.size() < 2 || axes.back().role != Role::Column || !has_natural_order(group) ||
      (group.given_tile && gpu_block_threads % group.tile_height != 0))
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
                : equal(stage.shape, {group.domain.begin(), group.domain.end() - 1}));
  };
  if (!std::ranges::all_of(uses, is_at_own_row) || std::ranges::all_of(uses, follows_row))
    return std::nullopt;
  const auto share = [&](const Expr &e, const SharedRange &range, const std::string &name) {
    return fits(group, range) ? add_total(program, shared.terms, shared.totals, e, name) : e;
  };
  shared.result.value = replace_suitable(program, substitute(stage.definition, stage.indices, row),
                                         variables_of(shared.result), share, stage.name);
  if (shared.totals.empty() || has_long_reduction(shared.result.value)) return std::nullopt;
  return shared;
}

void add_row_stage(Group &group, RowStage stage) {
  if (!group.takes_whole_rows() && !group.given_tile) set_tile(group);
  group.row_stages.insert(group.row_stages.begin(), std::move(stage));
}

bool can_gather(const Program &program, const Expr &reduction, const Target &target) {
  if (!target.is_gpu || reduction->op != Op::Reduce || is_float(reduction->type) ||
      reduction->reduction == Reduction::Prod || reduction->reduction > Reduction::All)
    return false;
  if (bytes_of(reduction->type) == 8 &&
      (reduction->reduction != Reduction::Sum || target.id != Target::Id::Cuda))
    return false;
  const ReductionRange range = ranges_of(reduction)[0];
  const Var row = make_var(range.var->name, Type::I32);
  return range.step == 1 && is_long(range) && is_entry_value(range.start) &&
         is_entry_value(range.end) && has_rows(program, term_at(reduction, value_of(row)), row);
}

std::optional<Array> gathered_terms(const Program &program, const Array &stage,
                                    const Target &target) {
  if (stage.kind != Array::Kind::Stage || stage.rank() > 0 ||
      !can_gather(program, stage.definition, target))
    return std::nullopt;
  const Reduction kind = stage.definition->reduction;
  if (kind != Reduction::Sum && (kind != Reduction::Max || stage.type != Type::U32))
    return std::nullopt;
  const ReductionRange range = ranges_of(stage.definition)[0];
  const Var row = make_var(range.var->name, Type::I32, {0, max_extent - 1});
  return Array{.name = stage.name,
               .type = stage.type,
               .shape = {count_of(range)},
               .indices = {row},
               .definition = simplify(program, term_at(stage.definition, value_of(row)))};
}

}  // namespace sluice
