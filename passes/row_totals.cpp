#include "passes/row_totals.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/collisions.h"
#include "passes/cost_model.h"
#include "passes/flatten.h"
#include "passes/new_groups.h"
#include "passes/simplify.h"
#include "passes/symbolic.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// A warp to each row.
constexpr int64_t rows_per_block = 8;
constexpr int64_t points_per_thread = 8;

/// Whether `var` runs along the read's rows, past any channels.
bool runs_along(const Program &program, const Expr &read, const Var &var) {
  const Exprs &shape = program[read->array].shape;
  size_t axis = read->args.size() - 1;
  while (axis > 0 && !shape.empty() &&
         as_integer(shape[axis]).value_or(max_extent) <= most_channels)
    axis--;
  return linearize(read->args[axis]).factor_of(value_of(var)) != 0;
}

bool suits(const Program &program, const Expr &e, const std::vector<Var> &point) {
  if (e->reduction == Reduction::Each || finds_position(e->reduction) ||
      must_keep_order(program, e))
    return false;
  const ReductionRange range = ranges_of(e)[0];
  Invariants known;
  for (const Var &var : point) known.add(var);
  if (range.step != 1 || !is_long(range) || !is_entry_value(range.start) ||
      !is_entry_value(range.end) || !known.include(e))
    return false;
  const auto has_read_along = [&](const Var &var) {
    return contains(e, [&](const Expr &node) {
      return node->op == Op::Read && uses(node, range.var) && runs_along(program, node, var);
    });
  };
  // Where neighbouring points read neighbouring elements, a thread for each point is better.
  return point.empty() || (has_read_along(range.var) && !has_read_along(point.back()));
}

/// Replaces the suitable reductions that are computed whenever `e` is. `name` is a Let's.
Expr replace_suitable(const Program &program, const Expr &e, const std::vector<Var> &point,
                      const std::function<Expr(const Expr &, const std::string &)> &replacement,
                      const std::string &name) {
  if (e->op == Op::Reduce) return suits(program, e, point) ? replacement(e, name) : e;
  Exprs args = e->args;
  for (size_t i = 0; i < args.size() && (i == 0 || !e->guards); i++) {
    args[i] = replace_suitable(program, args[i], point, replacement,
                               e->op == Op::Let && i == 0 ? e->vars[0]->name : name);
  }
  return with_args(e, std::move(args));
}

void set_tile(Group &group) {
  group.tile_height = group.domain.size() > 1 ? rows_per_block : 1;
  group.tile_width = gpu_block_threads / group.tile_height * points_per_thread;
}

/// The output step becomes the finish, after a new one that has a column for each term.
void add_column(Group &group, const ReductionRange &range) {
  Step &finish = group.finish.emplace(group.output());
  for (StepAxis &axis : finish.axes) {
    axis = {.var = axis.var,
            .role = &axis == &finish.axes.back() ? Role::Row : Role::Outer,
            .along = axis.along};
  }
  group.domain.push_back(count_of(range));
  Step &terms = group.steps.back() = {.axes = finish.axes, .value = tuple({})};
  terms.axes.push_back(
      make_axis(group, range.var->name, {.role = Role::Column, .along = finish.axes.size()}));
  set_tile(group);
}

Expr add_total(const Program &program, Group &group, const Expr &e, const std::string &name) {
  std::vector<ReductionRange> ranges = ranges_of(e);
  const ReductionRange first = ranges[0];
  ranges.erase(ranges.begin());
  Step &terms = group.steps.back();
  const Expr term =
      substitute(ranges.empty() ? e->args.back() : reduce(e->reduction, ranges, e->args.back()),
                 {first.var}, {value_at(first, value_of(terms.axes.back().var))});
  terms.value = with_results(terms.value,
                             [&](Exprs &results) { results.push_back(simplify(program, term)); });
  const Range partial =
      hull(Ranges(program).of(e), Range::of_value(e->type, identity_of(e->reduction, e->type)));
  group.totals.push_back(
      {e->reduction, make_var(name + "_" + std::string(name_of(e->reduction)), e->type, partial)});
  return value_of(group.totals.back().var);
}

}  // namespace

Expr row_length_of(const Program &program, const Array &stage) {
  Expr length;
  const auto measure = [&](const Expr &e, const std::string &) {
    if (!length) length = count_of(ranges_of(e)[0]);
    return e;
  };
  replace_suitable(program, stage.definition, stage.indices, measure, "");
  return length;
}

void add_finish(Group &group) {
  const std::vector<StepAxis> &axes = group.output().axes;
  group.finish = {.axes = {axes.begin(), axes.end() - 1}, .value = tuple({})};
  set_tile(group);
}

void share_rows(const Program &program, Group &group) {
  if (group.update || (!group.finish && group.steps.size() > 1)) return;
  const Step last = *group.all_steps().back();
  std::vector<Var> point;
  point.reserve(last.axes.size());
  for (const StepAxis &axis : last.axes) point.push_back(axis.var);
  const auto share = [&](const Expr &e, const std::string &name) {
    const ReductionRange range = ranges_of(e)[0];
    if (!group.finish) add_column(group, range);
    return equal(count_of(range), group.domain.back()) ? add_total(program, group, e, name) : e;
  };
  const Expr value =
      replace_suitable(program, last.value, point, share, program[last.arrays.back()].name);
  group.all_steps().back()->value = value;
}

}  // namespace sluice
