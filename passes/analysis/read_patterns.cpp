#include "passes/analysis/read_patterns.h"

#include <llvm/ADT/STLExtras.h>
#include <map>

#include "ir/plan.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/footprint.h"
#include "passes/analysis/symbolic.h"
#include "passes/analysis/work.h"
#include "passes/tuning/cpu.h"

namespace sluice {
namespace {

constexpr int deepest_search = 4;

/// Whether the stage, or one of its rank behind it, is a stencil of another of that rank.
bool is_behind_stencil(const Program &program, const Array &stage, int depth) {
  return std::ranges::any_of(stage_reads_in(program, stage.definition), [&](const Expr &read) {
    if (read->args.size() != stage.rank() || !program[read->array].is_shapeless()) return false;
    return !equal(read->args, values_of(stage.indices)) ||
           (depth > 0 && is_behind_stencil(program, program[read->array], depth - 1));
  });
}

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

/// The distances from `index` at which `e` reads each array that is, or may be, in memory, along
/// the axis that is `from_end` from the end.
void find_distances(const Program &program, const Expr &e, const Var &index, size_t from_end,
                    const std::set<int64_t> &shifts, int depth,
                    std::map<ArrayId, std::set<int64_t>> &found) {
  std::map<std::pair<ArrayId, size_t>, std::set<int64_t>> own;
  for_each_node(e, [&](const Expr &node) {
    if (node->op != Op::Read || node->args.size() < from_end) return;
    const size_t axis = node->args.size() - from_end;
    const Linear distance = linearize(node->args[axis]) - Linear::of(value_of(index));
    if (!distance.is_constant()) return;
    for (const int64_t shift : shifts)
      own[{node->array, axis}].insert(shift + static_cast<int64_t>(distance.constant));
  });
  for (const auto &[place, distances] : own) {
    const Array &stage = program[place.first];
    found[place.first].insert(distances.begin(), distances.end());
    if (stage.kind == Array::Kind::Stage && depth > 0)
      find_distances(program, stage.definition, stage.indices[place.second], from_end, distances,
                     depth - 1, found);
  }
}

}  // namespace

bool has_stencil_along(const Program &program, const Expr &e, const Var &index) {
  std::map<ArrayId, std::set<int64_t>> found;
  find_distances(program, e, index, 3, {0}, deepest_search, found);
  return std::ranges::any_of(found, [](const auto &entry) { return entry.second.size() > 1; });
}

int64_t rows_behind(const Program &program, const Array &stage) {
  if (stage.rank() < 2) return 0;
  std::map<ArrayId, std::set<int64_t>> found;
  find_distances(program, stage.definition, stage.indices.end()[-2], 2, {0}, deepest_search, found);
  int64_t rows = 0;
  for (const std::set<int64_t> &distances : llvm::make_second_range(found))
    rows = std::max(rows, *distances.rbegin() - *distances.begin());
  return rows;
}

Exprs stage_reads_in(const Program &program, const Expr &root) {
  Exprs reads;
  for_each_node(root, [&](const Expr &e) {
    if (e->op == Op::Read && program[e->array].kind == Array::Kind::Stage && e->args.size() > 1)
      reads.push_back(e);
  });
  return reads;
}

bool has_stages_for_each(const Program &program, const Expr &reduction) {
  if (reduction->op != Op::Reduce || reduction->reduction == Reduction::Each ||
      points_of(reduction) <= most_channels)
    return false;
  return std::ranges::any_of(stage_reads_in(program, reduction), [&](const Expr &read) {
    const auto picks_plane = [&](const Var &var) {
      return (var->loop.place == LoopChoice::Place::Free ||
              var->loop.place == LoopChoice::Place::AroundTile) &&
             std::ranges::any_of(llvm::drop_end(read->args, 2),
                                 [&](const Expr &index) { return is_ref(index, var); });
    };
    const Array &stage = program[read->array];
    return stage.is_shapeless() && std::ranges::all_of(reduction->vars, picks_plane) &&
           is_behind_stencil(program, stage, deepest_search);
  });
}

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
  return typical_points(counts) >= cpu::least_owners ? counts.size() : 0;
}

int count_look_ups(const Step &step) {
  const StepAxis *column = step.axis(StepAxis::Role::Column);
  return column == nullptr ? 0 : count_look_ups(step.value, column->var);
}

int count_look_ups(const Expr &value, const Var &column) {
  std::set<Var> along{column};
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
  for_each_node(value, [&](const Expr &e) {
    if (e->op == Op::Let && has_any(e->args[0], along)) along.insert(e->vars[0]);
    if (e->op == Op::Let && is_read_along(e->args[0])) read_along.insert(e->vars[0]);
    if (is_read(e) && std::ranges::any_of(e->args, is_read_along)) count++;
    if (e->op == Op::Scatter && std::ranges::any_of(target_of(e), is_read_along)) count++;
  });
  return count;
}

}  // namespace sluice
