#include "passes/plan/borders.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/procedures/procedure.h"
#include "ir/value_ranges.h"
#include "passes/analysis/footprint.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/symbolic.h"
#include "passes/plan/passes.h"

namespace sluice {

bool may_cross_border(const Program &program, const Group &group, const Step &step,
                      const Expr &read) {
  const Array &array = program[read->array];
  for (size_t axis = 0; axis < array.borders.size(); axis++) {
    if (!stays_inside(program, group, step, read->args[axis], array.shape[axis])) return true;
  }
  return false;
}

Expr with_border(const Program &program, const Group &group, const Step &step, const Expr &read,
                 const std::function<Expr(const Exprs &)> &inside) {
  const Array &array = program[read->array];
  Exprs indices = read->args;
  // Neighbouring axes with the same constant share one test.
  std::vector<std::pair<Exprs, Expr>> tests;
  for (size_t axis = 0; axis < array.borders.size(); axis++) {
    if (stays_inside(program, group, step, indices[axis], array.shape[axis])) continue;
    const Border &border = array.borders[axis];
    const Expr applied = fold(make(border.mode, {indices[axis], array.shape[axis]}));
    if (!border.outside) {
      indices[axis] = applied;
      continue;
    }
    if (tests.empty() || !equal(tests.back().second, border.outside))
      tests.push_back({{}, border.outside});
    tests.back().first.push_back(applied);
  }
  Expr value = inside(indices);
  for (size_t i = tests.size(); i-- > 0;) {
    value = make({.op = Op::Select,
                  .type = value->type,
                  .args = {join(Op::And, tests[i].first), value, tests[i].second},
                  .guards = true});
  }
  return value;
}

namespace {

/// A border does not apply along a range that stays inside the array.
Expr without_idle_borders(const Program &program, const Expr &reduction) {
  const Prover prover({});
  const auto is_idle = [&](const Expr &border, const ReductionRange &range) {
    const Linear shift = linearize(border->args[0]) - Linear::of(value_of(range.var));
    return shift.is_constant() && is_entry_value(range.start) && is_entry_value(range.end) &&
           prover.is_nonnegative(exact_value(range.start) + shift) &&
           prover.is_nonnegative(exact_value(border->args[1]) - exact_value(range.end) - shift);
  };
  const std::vector<ReductionRange> ranges = ranges_of(reduction);
  const Expr bare = rewrite(reduction, [&](const Expr &e) {
    if ((!is_index_remap(e->op) && e->op != Op::Inside) ||
        std::ranges::none_of(ranges,
                             [&](const ReductionRange &range) { return is_idle(e, range); }))
      return e;
    return e->op == Op::Inside ? integer(1, Type::Bool) : e->args[0];
  });
  return bare == reduction ? bare : simplify(program, bare);
}

/// A scatter drops the targets that are outside its array.
Expr with_target_tests(const Program &program, const Group &group, const Step &step,
                       const Expr &scatter) {
  const Array &array = program[scatter->array];
  Exprs args = scatter->args;
  // A choice of -1 is how a scatter's `if` drops a point.
  const auto filter = std::ranges::find_if(args.begin(), args.end() - 1, [](const Expr &index) {
    return index->op == Op::Select && is_integer_value(index->args[2], -1);
  });
  if (filter != args.end() - 1) {
    const Expr test = (*filter)->args[0];
    for (Expr &arg : args) {
      if (arg->op == Op::Select && equal(arg->args[0], test)) arg = Expr(arg->args[1]);
    }
    return branch(test, with_target_tests(program, group, step, with_args(scatter, args)),
                  tuple({}));
  }
  std::vector<std::pair<Var, Expr>> named;
  Exprs tests;
  for (size_t axis = 0; axis < array.rank(); axis++) {
    const bool is_inside = stays_inside(program, group, step, args[axis], array.shape[axis]);
    if (!args[axis]->args.empty() && (!is_inside || contains(args[axis], is_read))) {
      const std::string name =
          array.name +
          (array.rank() == 1 ? "_index" : "_" + implicit_indices(array.rank())[axis]->name);
      named.emplace_back(Ranges(program).variable_for(name, args[axis], scatter->array),
                         args[axis]);
      args[axis] = value_of(named.back().first);
    }
    if (!is_inside) tests.push_back(make(Op::Inside, {args[axis], array.shape[axis]}));
  }
  Expr value = with_args(scatter, std::move(args));
  if (!tests.empty()) value = branch(join(Op::And, tests), value, tuple({}));
  for (const auto &[var, index] : llvm::reverse(named)) value = let(var, index, value);
  return value;
}

/// `work` for each value of the range, with the Lets and tests that do not depend on it outside.
Expr with_tests_outside(const ReductionRange &range, const Expr &work, const Span &span) {
  if ((work->op != Op::Let && work->op != Op::Select) || uses(work->args[0], range.var))
    return reduce(Reduction::Each, {range}, work, span);
  Exprs args = work->args;
  args[1] = with_tests_outside(range, args[1], span);
  return with_args(work, std::move(args));
}

/// A filtered scatter with several values for each point tests the point once.
Expr with_points_tested_once(const Expr &stores) {
  std::vector<ReductionRange> outer = ranges_of(stores);
  const Expr &work = stores->args.back();
  if (outer.empty() || outer.back().count().value_or(0) == 0 || under_lets(work)->op != Op::Select)
    return stores;
  const ReductionRange last = outer.back();
  outer.pop_back();
  const Expr inner = with_tests_outside(last, work, stores->span);
  return is_reduce(inner) || outer.empty() ? stores
                                           : reduce(Reduction::Each, outer, inner, stores->span);
}

}  // namespace

void expose_borders(Planned &planned, const Target & /*target*/) {
  Program &program = planned.program;
  const auto expose = [&](const Expr &value, const Group &group, const Step &step) {
    return rewrite(value, [&](const Expr &e) {
      if (e->op == Op::Scatter) return with_target_tests(program, group, step, e);
      if (e->op == Op::Reduce && e->reduction != Reduction::Each)
        return without_idle_borders(program, e);
      if (e->op == Op::Reduce && program[group.result].has_distinct_targets)
        return with_points_tested_once(e);
      if (e->op != Op::Read) return e;
      // A tile holds its border already. A table holds only the array's own elements.
      const Step *staged = group.staging(e->array);
      if (staged != nullptr && std::ranges::any_of(staged->axes, &StepAxis::is_tiled)) return e;
      return with_border(program, group, step, e, [&](const Exprs &indices) {
        return read(e->array, e->type, indices, staged != nullptr ? Op::Read : Op::Load);
      });
    });
  };
  for (Function &function : program.functions) function.body = expose(function.body, {}, {});
  for (PlannedPipeline &own : planned.pipelines) {
    for (Group &group : own.plan.groups) {
      for (Step *step : group.all_steps()) step->value = expose(step->value, group, *step);
    }
    for_each_instruction(own.pipeline.body, [&](Instruction &instruction) {
      if (auto *compute = instruction.as<Compute>())
        compute->value = expose(compute->value, {}, {});
    });
  }
}

}  // namespace sluice
