#include "ir/linear.h"

#include <algorithm>

#include "ir/value_ranges.h"

namespace sluice {
namespace {

Expr build(const Linear &linear, Type type, Expr (*operation)(Op, Exprs)) {
  std::vector<Linear::Term> terms = linear.terms;
  if (linear.constant != 0 || terms.empty()) terms.push_back({nullptr, linear.constant});
  // Something positive goes first, so that the sum does not open with a minus.
  const auto first =
      std::ranges::find_if(terms, [](const Linear::Term &term) { return term.factor > 0; });
  if (first != terms.end()) std::rotate(terms.begin(), first, first + 1);

  Expr sum;
  for (const auto &[atom, signed_factor] : terms) {
    const bool subtracts = sum && signed_factor < 0;
    const Int128 factor = subtracts ? -signed_factor : signed_factor;
    Expr term = integer(factor, type);
    if (atom && factor == -1) {
      term = operation(Op::Neg, {cast(type, atom)});
    } else if (atom) {
      term = factor == 1 ? cast(type, atom) : operation(Op::Mul, {term, cast(type, atom)});
    }
    sum = sum ? operation(subtracts ? Op::Sub : Op::Add, {sum, term}) : term;
  }
  return sum;
}

}  // namespace

Linear Linear::of(const Expr &atom) {
  if (atom->op == Op::Constant) return of(integer_value(atom->type, atom->value));
  return {.terms = {{atom}}};
}

Int128 Linear::factor_of(const Expr &atom) const {
  const auto found =
      std::ranges::find_if(terms, [&](const Term &term) { return equal(term.atom, atom); });
  return found == terms.end() ? 0 : found->factor;
}

Range Linear::range() const {
  Range sum = Range::between(constant, constant);
  for (const Term &term : terms) {
    const Range product = unwrapped_range(
        Op::Mul, Type::I64,
        std::array{range_of_entry(term.atom), Range::between(term.factor, term.factor)});
    sum = {sum.lo + product.lo, sum.hi + product.hi};
  }
  return sum;
}

Linear operator+(Linear a, const Linear &b) {
  a.constant += b.constant;
  for (const Linear::Term &term : b.terms) {
    const auto same = std::ranges::find_if(
        a.terms, [&](const Linear::Term &own) { return equal(own.atom, term.atom); });
    if (same == a.terms.end()) {
      a.terms.push_back(term);
    } else {
      same->factor += term.factor;
      if (same->factor == 0) a.terms.erase(same);
    }
  }
  return a;
}

Linear operator*(Linear a, Int128 factor) {
  if (factor == 0) return {};
  a.constant *= factor;
  for (Linear::Term &term : a.terms) term.factor *= factor;
  return a;
}

Linear product(const Linear &a, const Linear &b) {
  Linear sum = a * b.constant + (b - b.constant) * a.constant;
  for (const Linear::Term &left : a.terms) {
    for (const Linear::Term &right : b.terms) {
      Exprs pair{cast(Type::I64, left.atom), cast(Type::I64, right.atom)};
      // One order for each pair, so that H * W is W * H.
      if (left.atom->op == Op::Variable && right.atom->op == Op::Variable &&
          left.atom->vars[0]->name > right.atom->vars[0]->name)
        std::swap(pair[0], pair[1]);
      sum = sum + Linear::of(make(Op::Mul, pair)) * (left.factor * right.factor);
    }
  }
  return sum;
}

Linear linearize(const Expr &e) {
  const auto scaled = [&](const Expr &operand, const Expr &factor) {
    // Wrapping as we go keeps long products within Int128.
    const Type type = integer_type(bytes_of(e->type), true);
    const auto wrap = [&](Int128 value) {
      return integer_value(type, scalar_from_integer(type, value));
    };
    const Int128 scale = wrap(factor->value.integer);
    const Linear inner = linearize(operand);
    Linear product = Linear::of(wrap(wrap(inner.constant) * scale));
    for (const Linear::Term &term : inner.terms)
      product = product + Linear::of(term.atom) * wrap(wrap(term.factor) * scale);
    return product;
  };
  switch (e->op) {
    case Op::Add: return linearize(e->args[0]) + linearize(e->args[1]);
    case Op::Sub: return linearize(e->args[0]) - linearize(e->args[1]);
    case Op::Neg: return linearize(e->args[0]) * -1;
    case Op::Mul:
      if (e->args[0]->op == Op::Constant) return scaled(e->args[1], e->args[0]);
      if (e->args[1]->op == Op::Constant) return scaled(e->args[0], e->args[1]);
      [[fallthrough]];
    default: return Linear::of(e);
  }
}

Expr to_exact_expr(const Linear &linear, Type type) { return build(linear, type, make_exact); }

Expr to_wrapping_expr(const Linear &linear, Type type) { return build(linear, type, make); }

Expr to_expr(const Linear &linear) {
  Range reach = hull({0, 0}, Range::between(linear.constant, linear.constant));
  bool has_wide_atom = false;
  for (const Linear::Term &term : linear.terms) {
    const Range part = hull({0, 0}, Linear{.terms = {term}}.range());
    reach = {reach.lo + part.lo, reach.hi + part.hi};
    has_wide_atom = has_wide_atom || !holds_all(Type::I32, term.atom->type);
  }
  return build(linear, reach.fits(Type::I32) && !has_wide_atom ? Type::I32 : Type::I64, make);
}

}  // namespace sluice
