#include "passes/lower/recurrence.h"

#include <fmt/format.h>

#include "passes/analysis/collisions.h"
#include "passes/lower/flatten.h"

namespace sluice {

Expr main_loop(const Expr &e) {
  if (e->op == Op::Reduce) return e;
  return (e->op == Op::Let || e->op == Op::Tuple) && !e->args.empty() ? main_loop(e->args.back())
                                                                      : nullptr;
}

Expr without(const Expr &value, const Expr &loop) {
  return rewrite(value, [&](const Expr &e) { return e == loop ? tuple({}) : e; });
}

Iteration iteration_of(const Program &program, const Expr &body) {
  Expr oldest;
  for_each_node(body, [&](const Expr &e) {
    if (e->op == Op::Previous &&
        (!oldest || under_lets(e->args[1])->args.size() > under_lets(oldest->args[1])->args.size()))
      oldest = e;
  });
  const ArrayId id = under_lets(body)->array;
  const Array &array = program[id];
  Iteration iteration;
  Exprs registers;
  for (const Expr &start :
       oldest ? Exprs(flatten(program, oldest->args[1], iteration.start)->args) : Exprs()) {
    const Var var = make_var(
        array.name + (registers.empty() ? "_last" : fmt::format("_{}_back", registers.size() + 1)),
        array.type, array.range, id);
    iteration.declarations.emplace_back(
        Declare{{.var = var, .is_writable = true}, integer(0, var->type)});
    iteration.start.emplace_back(Assign{value_of(var), start});
    registers.push_back(value_of(var));
  }
  flatten(program,
          rewrite(body,
                  [&](const Expr &e) {
                    return e->op == Op::Previous
                               ? registers[under_lets(e->args[1])->args.size() - 1]
                               : e;
                  }),
          iteration.body);
  const Expr store = std::get<Evaluate>(iteration.body.back()).call;
  iteration.body.pop_back();
  iteration.target = read(id, array.type, target_of(store), Op::Load);
  iteration.value = store->args.back();
  if (registers.empty()) return iteration;
  if (registers.size() > 1)
    iteration.value =
        declare(iteration.body, make_var("new_" + array.name, array.type, array.range, id),
                iteration.value);
  for (size_t age = registers.size(); age-- > 0;)
    iteration.body.emplace_back(
        Assign{registers[age], age == 0 ? iteration.value : registers[age - 1]});
  iteration.value = registers[0];
  return iteration;
}

void flatten_recurrence(const Program &program, const Expr &value, Block &block) {
  const Expr loop = main_loop(value);
  if (!loop || !contains(loop, [](const Expr &e) { return e->op == Op::Previous; })) {
    flatten(program, value, block);
    return;
  }
  flatten(program, without(value, loop), block);
  const ReductionRange range = ranges_of(loop)[0];
  const Expr start = flatten(program, range.start, block);
  const Expr end = flatten(program, range.end, block);
  Iteration iteration = iteration_of(program, loop->args.back());
  // Where the target stays put, only the last iteration's value is stored.
  const bool is_moving = uses(iteration.target, range.var);
  const Assign store{iteration.target, iteration.value};
  if (is_moving) iteration.body.emplace_back(store);
  Block all = std::move(iteration.start);
  // Here each register can be declared where it is set.
  for (Statement &statement : std::span(all).last(iteration.declarations.size())) {
    const Assign first = std::get<Assign>(statement);
    statement = Declare{{.var = first.target->vars[0], .is_writable = true}, first.value};
  }
  all.emplace_back(For{range.var, start, end, next_value(range.var, end, range.step),
                       std::move(iteration.body)});
  if (!is_moving) all.emplace_back(store);
  const Expr runs = fold(make(Op::Gt, {end, start}));
  add_if(block, is_integer_value(runs, 1) ? nullptr : runs, std::move(all));
}

}  // namespace sluice
