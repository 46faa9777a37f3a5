#include "passes/plan/shapeless_memory.h"

#include <fmt/format.h>

#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"

namespace sluice {
namespace {

/// A halo alone fits in the slack above max_extent.
bool may_be_too_large(const Interval &interval) {
  return (exact_value(interval.hi) - exact_value(interval.lo)).range().hi >=
         max_extent + extent_slack;
}

}  // namespace

Exprs shape_in_memory(const Array &stage) {
  if (!stage.is_shapeless()) return stage.shape;
  Exprs empty_if;
  for (const Expr &count : stage.needed_by) {
    const auto is_extent = [&](const Interval &interval) {
      return exact_value(interval.hi) - exact_value(interval.lo) + 1 == exact_value(count);
    };
    if (count->type != Type::I32 || std::ranges::none_of(stage.region, is_extent))
      add_unique(empty_if, is_empty(count));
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

void give_shape(Program &program, Pipeline &pipeline, std::vector<Group> &groups, ArrayId id) {
  Array &stage = program[id];
  const Exprs shape = shape_in_memory(stage);
  const auto moved = [&](Exprs indices, Op op) {
    for (size_t axis = 0; axis < indices.size(); axis++)
      indices[axis] = make_exact(op, {indices[axis], cast(Type::I32, stage.region[axis].lo)});
    return indices;
  };
  std::vector<Var> indices;
  for (size_t axis = 0; axis < shape.size(); axis++) {
    indices.push_back(make_var(stage.indices[axis]->name, Type::I32));
    if (may_be_too_large(stage.region[axis])) {
      pipeline.checks.push_back(
          {make(Op::Le, {shape[axis], integer(max_extent)}),
           fmt::format("too much of {} is read to hold it in memory", stage.name), stage.span});
    }
  }
  stage.definition =
      substitute(stage.definition, stage.indices, moved(values_of(indices), Op::Add));
  stage.indices = indices;
  stage.shape = shape;

  const Rewriter move_reads = [&](const Expr &root) {
    const Expr value = rewrite(root, [&](const Expr &e) {
      return e->op == Op::Read && e->array == id ? with_args(e, moved(e->args, Op::Sub)) : e;
    });
    return value == root ? root : simplify(program, value);
  };
  // The readers are in kernels by now, but bounds are still found through their definitions.
  rewrite_body(program, pipeline.body, move_reads);
  for (Group &group : groups) {
    for (Step *step : group.all_steps()) step->value = move_reads(step->value);
  }
}

}  // namespace sluice
