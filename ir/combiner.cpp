#include "ir/combiner.h"

namespace sluice {

Expr Combiner::Part::combined(const Expr &own, const Expr &term) const {
  if (is_long) return make({.op = Op::Accumulate, .type = own->type, .args = {own, term}});
  return cast(own->type, make({.op = combiner_of(reduction),
                               .type = term->type,
                               .args = {cast(term->type, own), term},
                               .exact = is_exact}));
}

Expr Combiner::Part::wins(const Expr &candidate, const Expr &incumbent) const {
  Expr is_better = make(combiner_of(reduction), {candidate, incumbent});
  if (!is_float(incumbent->type)) return is_better;
  const Expr is_number = make(Op::Not, {make(Op::IsNan, {candidate})});
  return make(Op::Or, {is_better, make(Op::And, {make(Op::IsNan, {incumbent}), is_number})});
}

Expr Combiner::Part::identity() const {
  const Type type = (best ? best : total)->type;
  return constant(type, identity_of(reduction, type));
}

std::vector<Var> Combiner::values() const {
  std::vector<Var> all;
  for (const Part &part : parts) {
    all.push_back(part.total);
    if (part.best) all.push_back(part.best);
  }
  return all;
}

}  // namespace sluice
