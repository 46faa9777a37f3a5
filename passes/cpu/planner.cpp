#include "passes/cpu/planner.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>

#include "passes/analysis/collisions.h"
#include "passes/analysis/stage_reads.h"
#include "passes/analysis/symbolic.h"
#include "passes/cpu/register_blocks.h"
#include "passes/plan/cost_model.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

constexpr int deepest_search = 4;
constexpr double least_owners = 16;
constexpr int64_t most_bins = 4096;
constexpr int64_t long_points_per_call = 16;
constexpr int64_t long_columns_per_call = 512;
constexpr int64_t long_rows_per_call = 8;
/// A recurrence takes this many columns down the array, or this many rows along it.
constexpr int64_t recurrence_columns = 512;
constexpr int64_t recurrence_rows = 8;
/// The lines that one row of a transpose reads must stay in cache for the rows after it.
constexpr int64_t transposed_rows = 256;
constexpr int64_t transposed_columns = 32;
/// A strip is this many times as tall as the rows that it repeats, up to a limit.
constexpr int64_t rows_per_halo_row = 12;
constexpr int64_t tallest_strip = 256;

bool shares_across(const Program &program, const Array &stage, size_t axis, int depth) {
  std::set<ArrayId> seen;
  return std::ranges::any_of(stage_reads_in(program, stage.definition), [&](const Expr &read) {
    const Var &plane = stage.indices[axis];
    if (!uses(read, plane)) return uses(read, stage.indices.back());
    const auto index =
        std::ranges::find_if(read->args, [&](const Expr &e) { return is_ref(e, plane); });
    return index != read->args.end() && depth > 0 && seen.insert(read->array).second &&
           shares_across(program, program[read->array],
                         static_cast<size_t>(index - read->args.begin()), depth - 1);
  });
}

bool has_loops(const Step &step) {
  return contains(step.value, [](const Expr &e) { return e->op == Op::Reduce; });
}

/// Whether the output's rows read an array's columns.
bool transposes(const Step &step) {
  return contains(step.value, [&](const Expr &e) {
    const auto follows_column = [&](const Expr &index) {
      return linearize(index).factor_of(value_of(step.axis(Role::Column)->var)) != 0;
    };
    return is_read(e) && e->args.size() > 1 && uses(e->args.back(), step.axis(Role::Row)->var) &&
           std::ranges::any_of(llvm::drop_end(e->args), follows_column);
  });
}

}  // namespace

bool has_shared_planes(const Program &program, const Array &stage) {
  const auto is_short = [](const Expr &extent) {
    return as_integer(extent).value_or(max_extent) <= most_channels;
  };
  return stage.kind == Array::Kind::Stage && stage.shape.size() == 3 && is_short(stage.shape[0]) &&
         !is_short(stage.shape[2]) && shares_across(program, stage, 0, deepest_search);
}

size_t owning_ranges(const Expr &stores) {
  const Expr &scatter = store_in(stores);
  if (scatter->op != Op::Scatter) return 0;
  Exprs counts;
  for (const ReductionRange &range : ranges_of(stores)) {
    const auto follows = [&](const Expr &index) {
      return is_entry_value(to_wrapping_expr(linearize(index) - Linear::of(value_of(range.var))));
    };
    if (!is_entry_value(range.start) || !is_entry_value(range.end) ||
        std::ranges::none_of(target_of(scatter), follows))
      break;
    counts.push_back(count_of(range));
  }
  return typical_points(counts) >= least_owners ? counts.size() : 0;
}

bool steps_in_vectors(const Step &step) {
  const StepAxis *column = step.axis(Role::Column);
  return column != nullptr && contains(step.value, [&](const Expr &e) {
           if (e->op != Op::Store) return false;
           const Exprs target = target_of(e);
           const auto last = std::find_if(target.rbegin(), target.rend(), [&](const Expr &index) {
             const StepAxis *channel = step.axis(Role::Fixed);
             return channel == nullptr || !uses(index, channel->var);
           });
           return last != target.rend() && uses(*last, column->var);
         });
}

int count_look_ups(const Step &step) {
  const StepAxis *column = step.axis(Role::Column);
  if (column == nullptr) return 0;
  std::set<Var> along{column->var};
  std::set<Var> read_along;
  const auto has_any = [](const Expr &e, const std::set<Var> &vars) {
    return contains(e, [&](const Expr &node) {
      return node->op == Op::Variable && vars.contains(node->vars[0]);
    });
  };
  const auto is_read_along = [&](const Expr &e) {
    return has_any(e, read_along) ||
           contains(e, [&](const Expr &node) { return is_read(node) && has_any(node, along); });
  };
  int count = 0;
  for_each_node(step.value, [&](const Expr &e) {
    if (e->op == Op::Let && has_any(e->args[0], along)) along.insert(e->vars[0]);
    if (e->op == Op::Let && is_read_along(e->args[0])) read_along.insert(e->vars[0]);
    if (is_read(e) && std::ranges::any_of(e->args, is_read_along)) count++;
  });
  return count;
}

bool has_separate_channels(const Group &group, const Step &step) {
  if (std::ranges::count(step.axes, Role::Fixed, &StepAxis::role) != 1) return false;
  // Single elements that go to several planes by turns contend for the cache.
  const bool fills_planes = !group.update && !group.spans_rows &&
                            step.axes.back().role == Role::Column && count_look_ups(step) > 0;
  if (!group.is_staged(step) && !fills_planes) return false;
  const Var &channel = step.axis(Role::Fixed)->var;
  return !contains(step.value, [&](const Expr &e) {
    return e->op == Op::Let || (is_read(e) && !e->args.empty() &&
                                linearize(e->args.back()).factor_of(value_of(channel)) != 0);
  });
}

int64_t private_bins_of(const Program &program, const Group &group) {
  if (!group.update || group.owns_targets || group.is_on_host || group.domain.empty()) return 0;
  const Array &array = program[*group.update];
  const Expr &scatter = store_in(array.definition);
  if (scatter->op != Op::Scatter || scatter->reduction == Reduction::Each || array.rank() == 0)
    return 0;
  // The parts must combine as the terms would have.
  const Type term = scatter->args.back()->type;
  const bool is_sum = scatter->reduction == Reduction::Sum;
  if (is_integer(array.type) ? term != array.type && !(is_sum && is_integer(term))
                             : term != array.type || !is_sum)
    return 0;
  int64_t bins = 1;
  for (const Expr &extent : array.shape)
    bins = std::min(bins * as_integer(extent).value_or(max_extent), most_bins + 1);
  return bins <= most_bins && 4 * bins <= group.tile_height * group.tile_width ? bins : 0;
}

void shape_strip(const Program &program, Group &group) {
  for (Step &step : group.steps) {
    if (!step.initial || !group.rounds_span_tile) continue;
    step.live_rows = group.tile_height;
    step.holds_tile = !group.given_tile;
  }
  const Step &output = group.output();
  if (group.given_tile || group.rounds_span_tile || output.axis(Role::Column) == nullptr) return;
  const bool has_rows = output.axis(Role::Row) != nullptr;
  if (group.update && program[*group.update].is_recurrence) {
    group.tile_height = 1;
    group.tile_width = steps_in_vectors(output) ? recurrence_columns : recurrence_rows;
  } else if (!has_rows && has_long_reduction(output.value)) {
    group.tile_width = blocked_reduction(output, output.value) || !group.rounds.empty()
                           ? long_columns_per_call
                           : long_points_per_call;
  } else if (has_rows && group.steps.size() == 1 && has_loops(output)) {
    group.tile_height = long_rows_per_call * block_rows(group);
  } else if (has_rows && group.steps.size() == 1 && !group.spans_rows && transposes(output)) {
    group.tile_height = transposed_rows;
    group.tile_width = transposed_columns;
  } else if (has_rows) {
    for (const Step &step : group.steps) {
      const auto wanted = static_cast<uint64_t>(rows_per_halo_row * step.axis(Role::Row)->halo());
      group.tile_height =
          std::clamp(static_cast<int64_t>(std::bit_ceil(wanted)), group.tile_height, tallest_strip);
    }
  }
}

}  // namespace sluice::cpu
