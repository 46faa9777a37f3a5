// Vectors along a row can find its best value, and then the first place that has it. Keeping the
// place beside the value would make one scalar loop of both.
#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/analysis/timeline.h"
#include "passes/analysis/work.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

/// Each term is computed twice.
constexpr double most_term_work = 16;

constexpr int most_stages_deep = 3;

/// Floats would need a rule for a row of NaNs, and a compiler that rounds both loops alike.
bool can_repeat(const Program &program, const Expr &term, int depth = 0) {
  return depth <= most_stages_deep && work_of(program, term) <= most_term_work &&
         !contains(term, [&](const Expr &e) {
           return is_float(e->type) || is_reduce(e) || e->op == Op::Call || e->op == Op::Extern ||
                  (is_read(e) && program[e->array].kind == Array::Kind::Stage &&
                   !can_repeat(program, program[e->array].definition, depth + 1));
         });
}

bool searches_row(const Program &program, const Expr &e) {
  if (!is_reduce(e) || e->vars.size() != 1 ||
      (e->reduction != Reduction::ArgMin && e->reduction != Reduction::ArgMax))
    return false;
  const ReductionRange range = ranges_of(e)[0];
  const Expr &term = e->args.back();
  const auto is_off_row = [&](const Expr &node) {
    return is_read(node) && uses(node, range.var) &&
           linearize(node->args.back()).factor_of(value_of(range.var)) != 1;
  };
  return term->type == Type::I32 && range.step == 1 && is_integer_value(range.start, 0) &&
         is_entry_value(range.end) && is_long(range) && uses(term, range.var) &&
         !contains(term, is_off_row) && can_repeat(program, term);
}

/// Defines a stage for the best value, and returns the search for its first place.
Expr split(Program &program, const Array &stage, const Expr &search, Body &before) {
  const ReductionRange range = ranges_of(search)[0];
  const Expr &term = search->args.back();
  Array best{.name = stage.name + "_best",
             .shape = stage.shape,
             .indices = stage.indices,
             .span = stage.span,
             .region = stage.region,
             .needed_by = stage.needed_by};
  for (Var &index : best.indices) index = renamed(index, index->name);
  const Var own = renamed(range.var, range.var->name);
  Node extreme = *search;
  extreme.reduction = search->reduction == Reduction::ArgMin ? Reduction::Min : Reduction::Max;
  extreme.vars = {own};
  extreme.args.back() = substitute(term, {range.var}, {value_of(own)});
  best.definition = substitute(make(std::move(extreme)), stage.indices, values_of(best.indices));
  best.range = Ranges(program).of(best.definition);
  const ArrayId id = program.add(std::move(best));
  before.push_back({Define{id}, stage.span});

  const Expr none = make(Op::Max, {range.end, integer(0)});
  const Expr is_best = make(Op::Eq, {term, read(id, Type::I32, values_of(stage.indices))});
  Node first = *search;
  first.reduction = Reduction::Min;
  first.args.back() = make(Op::Select, {is_best, value_of(range.var), none});
  const Expr place = make(std::move(first));
  return make(Op::Select, {make(Op::Gt, {range.end, integer(0)}), place, integer(0)});
}

}  // namespace

void split_searches(Program &program, const Target &target) {
  if (target.is_gpu) return;
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      const auto *define = instruction.as<Define>();
      if (define == nullptr) return;
      const Array stage = program[define->array];
      if (stage.kind != Array::Kind::Stage) return;
      const Expr &whole = stage.definition;
      const Expr &search = whole->op == Op::Cast ? whole->args[0] : whole;
      if (!searches_row(program, search) || names_loops(pipeline.schedule, stage, search->vars))
        return;
      const Expr place = split(program, stage, search, before);
      program[define->array].definition = cast(whole->type, place);
    });
  }
}

}  // namespace sluice
