#include "passes/program/windows/slides.h"

#include "passes/analysis/symbolic.h"

namespace sluice {

bool slides(const Expr &e, const Var &position, const Var &offset) {
  if (e->op == Op::Variable) return !is_ref(e, position) && !is_ref(e, offset);
  const auto each_slides = [&](const Expr &part) { return slides(part, position, offset); };
  if (e->type != Type::I32 || (e->op != Op::Add && e->op != Op::Sub))
    return std::ranges::all_of(e->args, each_slides);
  const Linear value = linearize(e);
  const Linear sum = Linear::of(value_of(position)) + Linear::of(value_of(offset));
  const Linear rest = value - sum * value.factor_of(value_of(position));
  return std::ranges::all_of(rest.terms, each_slides, &Linear::Term::atom);
}

Box region_of(const Array &stage) {
  Box region = stage.is_shapeless() ? stage.region : Box();
  for (const Expr &extent : stage.shape)
    region.push_back({integer(0), to_expr(exact_value(extent) - 1)});
  return region;
}

}  // namespace sluice
