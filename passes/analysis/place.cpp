#include "passes/analysis/place.h"

namespace sluice {

void Place::assume(const Expr &entry_condition) {
  for (const Linear &value : inequalities_in(entry_condition).values)
    prover_.assume_nonnegative(value);
}

void Place::add_count(const Expr &count) {
  is_never_reached_ = is_never_reached_ || as_integer(count).value_or(1) <= 0;
  if (count->op == Op::Constant) return;
  const size_t known = counts_.size();
  add_unique(counts_, count);
  if (counts_.size() > known) prover_.assume_positive(count);
}

void Place::add_count(const Linear &count) {
  if (prover_.is_nonnegative(count * -1)) return add_count(integer(0));
  if (prover_.is_nonnegative(count - 1)) return;
  const Expr value = to_expr(count);
  const bool is_size = value->op == Op::Variable && count.range().within({0, max_extent});
  add_count(is_size ? cast(Type::I32, value) : cast(Type::I64, value));
}

void Place::bind(const Var &var, const Linear &lo, const Linear &hi) {
  variables_[var] = Bounds{lo, hi, Linear::of(value_of(var))};
}

Place Place::with_values(const std::vector<Var> &vars, const Exprs &values) const {
  Place inner = *this;
  for (size_t i = 0; i < vars.size(); i++) inner.variables_[vars[i]] = values[i];
  return inner;
}

Place Place::guarded(const Expr &owner, const Expr &test, bool holds) const {
  Place inner = *this;
  inner.guards_.push_back({owner, test, holds});
  return inner;
}

Place Place::within(const ReductionRange &range, Premises &premises) const {
  const Bounds start = bounds_of(range.start, premises);
  const Bounds end = bounds_of(range.end, premises);
  Place inner = *this;
  inner.add_count(end.hi - start.lo);
  Linear last = end.hi - 1;
  if (start.lo == start.hi)
    last = start.lo + floor_quotient(last - start.lo, Linear::of(range.step)) * range.step;
  inner.bind(range.var, start.lo, last);
  const Expr counter = value_of(range.var);
  if (start.lo != start.hi)
    inner.guards_.push_back({nullptr, make(Op::Ge, {counter, range.start})});
  if (end.lo != end.hi) inner.guards_.push_back({nullptr, make(Op::Lt, {counter, range.end})});
  return inner;
}

Bounds Place::bounds_of(const Expr &e, Premises &premises, bool uses_guards) const {
  return BoundsAnalysis(*program_, prover_, variables_)
      .of(e, uses_guards ? guards_ : BoundsAnalysis::Guards(), premises);
}

}  // namespace sluice
