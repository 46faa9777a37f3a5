#include "passes/cpu/carried_lines.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/analysis/simplify.h"
#include "passes/lower/row_pointers.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

/// A load in `e`, always made, of what `store` wrote when `counter` was one less. May be null.
Expr last_stored(const Expr &e, const Expr &store, const Var &counter) {
  const auto is_one_back = [&](const Expr &index, const Expr &target) {
    const Linear own = linearize(target);
    const Int128 slope = own.factor_of(value_of(counter));
    return !uses(to_wrapping_expr(own - Linear::of(value_of(counter)) * slope), counter) &&
           linearize(index) == own - slope;
  };
  if (e->op == Op::Load && e->array == store->array &&
      std::ranges::equal(e->args, target_of(store), is_one_back))
    return e;
  const bool may_skip = e->guards || e->op == Op::Reduce;
  for (const Expr &arg : std::span(e->args).first(may_skip ? 1 : e->args.size())) {
    if (Expr found = last_stored(arg, store, counter)) return found;
  }
  return nullptr;
}

}  // namespace

std::optional<If> with_carried_lines(KernelBuilder &builder, const Expr &loop,
                                     const std::vector<Var> &counters) {
  const Step &step = builder.group().output();
  const ReductionRange range = ranges_of(loop)[0];
  const Expr &iteration = loop->args.back();
  const Expr &store = under_lets(iteration);
  if (loop->vars.size() > 1 || range.step != 1 || store->op != Op::Store) return std::nullopt;
  const Var &line = step.axis(Role::Column)->var;
  Invariants outside;
  for (const Var &counter : counters) outside.add(counter);
  for (const StepAxis &axis : step.axes) {
    if (axis.var != line) outside.add(axis.var);
  }
  Invariants point = outside;
  point.add(line);
  point.add(range.var);
  const Expr target = tuple(target_of(store));
  const Expr back = last_stored(iteration, store, range.var);
  if (!back || !point.include(target) || !point.include(back) || contains(target, is_read))
    return std::nullopt;

  const Expr lanes = builder.tile_extent(Role::Column);
  const Expr left = builder.tile_start(Role::Column);
  If runs{make(Op::Eq, {make_exact(Op::Sub, {builder.tile_end(Role::Column), left}), lanes})};
  if (const Expr has_rounds = fold(make(Op::Gt, {range.end, range.start}));
      !is_integer_value(has_rounds, 1))
    runs.condition = make(Op::And, {runs.condition, has_rounds});
  RowPointers pointers(builder, step, outside, runs.then);
  const Rewriter locate = [&](const Expr &e) { return pointers.locate(e); };
  const Array &array = builder.program()[store->array];
  const Var lane = make_counter("lane", 0, builder.group().tile_width() - 1);
  const Var lasts = make_var(array.name + "_last", array.type, array.range, store->array);
  const Expr last = element(lasts, {value_of(lane)});
  const auto each_lane = [&](Block body) {
    body.insert(body.begin(), Declare{{line}, make_exact(Op::Add, {left, value_of(lane)})});
    For lines = counted_loop(lane, integer(0), lanes, std::move(body));
    lines.hint = For::Hint::Unroll;
    return lines;
  };

  const Var result = make_var("new_" + array.name, array.type, array.range, store->array);
  const Expr carried = rewrite(iteration, [&](const Expr &e) {
    if (e->op != Op::Store) return equal(e, back) ? last : e;
    Exprs args = e->args;
    const Expr value = std::exchange(args.back(), value_of(result));
    return let(result, value, with_args(e, std::move(args)));
  });
  Block body = builder.compute_point(step, carried, locate);
  body.emplace_back(Assign{last, value_of(result)});
  const Expr first =
      locate(simplify(builder.program(), substitute(back, {range.var}, {range.start})));
  runs.then.emplace_back(Declare{{.var = lasts, .dimensions = {lanes}, .is_writable = true}});
  runs.then.emplace_back(each_lane({Assign{last, first}}));
  llvm::append_range(runs.then,
                     in_loops(builder.program(), {&range, 1}, {each_lane(std::move(body))}));
  return runs;
}

}  // namespace sluice::cpu
