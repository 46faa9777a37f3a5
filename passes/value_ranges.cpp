#include "passes/value_ranges.h"

#include <algorithm>

#include "passes/passes.h"

namespace sluice {
namespace {

/// Rebinds each Let to a variable that knows the range of its value.
Expr narrow_lets(const Expr &e, Ranges &ranges) {
  if (e->op != Op::Let) return e;
  const Var var = ranges.variable_for(e->vars[0]->name, e->args[0], e->vars[0]->comment);
  return let(var, e->args[0],
             narrow_lets(substitute(e->args[1], e->vars, {value_of(var)}), ranges));
}

void include_border(Array &array) {
  for (const Border &border : array.borders) {
    if (border.outside) array.range = hull(array.range, range_of_entry(border.outside));
  }
}

}  // namespace

Range Ranges::of(const Expr &e) {
  if (const auto found = known_.find(e); found != known_.end()) return found->second;
  const Range range = compute(e);
  known_.emplace(e, range);
  return range;
}

bool Ranges::may_wrap(const Expr &e) {
  return !e->exact && !unwrapped_range(e->op, e->type, of_args(e)).fits(e->type);
}

Var Ranges::variable_for(std::string name, const Expr &value, Comment comment) {
  return std::make_shared<Variable>(Variable{.name = std::move(name),
                                             .type = value->type,
                                             .range = of(value),
                                             .comment = std::move(comment)});
}

std::vector<Range> Ranges::of_args(const Expr &e) {
  std::vector<Range> args;
  args.reserve(e->args.size());
  for (const Expr &arg : e->args) args.push_back(of(arg));
  return args;
}

Range Ranges::compute(const Expr &e) {
  const Range all = Range::of_type(e->type);
  switch (e->op) {
    case Op::Constant: return Range::of_value(e->type, e->value);
    case Op::Variable: return bound_.contains(e->vars[0]) ? bound_[e->vars[0]] : e->vars[0]->range;
    case Op::Element: return e->vars[0]->range;
    case Op::Read:
    case Op::Load: return program_[e->array].range;
    case Op::BlockIndex:
    case Op::ThreadIndex: return {0, all.hi};
    case Op::Reduce: return of_reduction(e);
    case Op::Let: bound_[e->vars[0]] = of(e->args[0]); return of(e->args[1]);
    case Op::Call: {
      const Function &function = program_[e->function];
      Ranges inside(program_);
      for (size_t i = 0; i < e->args.size(); i++)
        inside.bound_[function.parameters[i]] = of(e->args[i]);
      return inside.of(function.body);
    }
    default: break;
  }
  if (!is_scalar_operation(e->op)) return all;
  if (!e->exact) return apply(e->op, e->type, e->args[0]->type, of_args(e));
  const Range exact = unwrapped_range(e->op, e->type, of_args(e));
  return {std::clamp(exact.lo, all.lo, all.hi), std::clamp(exact.hi, all.lo, all.hi)};
}

Range Ranges::of_reduction(const Expr &e) {
  if (finds_position(e->reduction)) return e->vars[0]->range;
  const long double points = points_of(e);
  const Range all = Range::of_type(e->type);
  if (points == 0) return Range::of_value(e->type, identity_of(e->reduction, e->type));
  const Range body = of(e->args.back());
  if (e->reduction == Reduction::Min || e->reduction == Reduction::Max)
    return body.may_be_nan ? all : body;
  if (e->reduction != Reduction::Sum || is_float(e->type)) return all;
  const Range total{body.lo * points, body.hi * points};
  return total.within(all) ? total : all;
}

Range range_of_entry(const Expr &e) {
  const Program none;
  return Ranges(none).of(e);
}

void find_value_ranges(Module &module) {
  Program &program = module.program;
  for (Array &table : program.arrays) {
    if (table.kind != Array::Kind::Table) continue;
    table.range = Range::of_value(table.type, table.elements[0]);
    for (const Scalar &element : table.elements)
      table.range = hull(table.range, Range::of_value(table.type, element));
    include_border(table);
  }
  Ranges ranges(program);
  for (Function &function : program.functions) function.body = narrow_lets(function.body, ranges);
  for (const Pipeline &pipeline : program.pipelines) {
    for (const ArrayId id : pipeline.body) {
      program[id].range = ranges.of(program[id].definition);
      include_border(program[id]);
    }
  }
}

}  // namespace sluice
