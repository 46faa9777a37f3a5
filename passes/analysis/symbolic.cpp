#include "passes/analysis/symbolic.h"

#include "ir/memo.h"
#include "ir/reference/interpreter.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

constexpr int64_t typical_size = 1024;
constexpr int64_t typical_scalar = 3;
constexpr int proof_depth = 8;
constexpr int proof_steps = 200;

Exprs in_one_type(const Linear &a, const Linear &b) {
  const Expr left = to_expr(a);
  const Expr right = to_expr(b);
  const Type type = left->type == right->type ? left->type : Type::I64;
  return {cast(type, left), cast(type, right)};
}

Linear operation(Op op, const Linear &a, const Linear &b) {
  return Linear::of(make(op, in_one_type(a, b)));
}

Linear work_out_value(const Expr &e) {
  if (e->op == Op::Cast && is_integer(e->args[0]->type) && range_of_entry(e->args[0]).fits(e->type))
    return exact_value(e->args[0]);
  const bool is_arithmetic = e->op >= Op::Neg && e->op <= Op::Div;
  const Program none;
  if (!is_arithmetic || Ranges(none).may_wrap(e)) return Linear::of(e);
  const Linear a = exact_value(e->args.front());
  const Linear b = exact_value(e->args.back());
  switch (e->op) {
    case Op::Neg: return a * -1;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return product(a, b);
    default:
      return a.range().fits(Type::I64) && b.range().fits(Type::I64) ? floor_quotient(a, b)
                                                                    : Linear::of(e);
  }
}

}  // namespace

Linear exact_value(const Expr &e) {
  // A proof asks about the same deep expressions at each of its steps.
  thread_local Memo<Linear> memo;
  return memo.of(e, work_out_value);
}

Linear floor_quotient(const Linear &a, const Linear &b) {
  if (!b.is_constant())
    return Linear::of(make(Op::Div, {cast(Type::I64, to_expr(a)), cast(Type::I64, to_expr(b))}));
  if (b.constant == 0) return {};
  Linear whole = Linear::of(floor_div(a.constant, b.constant));
  for (const auto &[atom, factor] : a.terms) {
    if (factor % b.constant != 0) return operation(Op::Div, a, b);
    whole.terms.push_back({atom, factor / b.constant});
  }
  return whole;
}

Expr nonnegative_condition(const Linear &value) {
  Linear larger;
  Linear smaller;
  for (const auto &[atom, factor] : value.terms)
    (factor > 0 ? larger : smaller).terms.push_back({atom, factor > 0 ? factor : -factor});
  if (larger.is_constant()) return make(Op::Le, in_one_type(smaller, Linear::of(value.constant)));
  if (smaller.is_constant()) return make(Op::Ge, in_one_type(larger, Linear::of(-value.constant)));
  if (value.constant == -1) return make(Op::Lt, in_one_type(smaller, larger));
  return make(Op::Le, in_one_type(smaller - value.constant, larger));
}

double typical_value(const Expr &e) {
  EntryValues values;
  for_each_node(e, [&](const Expr &node) {
    if (node->op != Op::Variable) return;
    const bool is_size = node->vars[0]->range.hi == max_extent;
    values[node->vars[0]] =
        scalar_from_integer(node->type, is_size ? typical_size : typical_scalar);
  });
  return static_cast<double>(integer_value(e->type, evaluate_entry(e, values)));
}

double typical_value(const Linear &value) {
  auto sum = static_cast<double>(value.constant);
  for (const auto &[atom, factor] : value.terms)
    sum += static_cast<double>(factor) * typical_value(atom);
  return sum;
}

Inequalities inequalities_in(const Expr &test, bool holds) {
  if (test->op == Op::Not) return inequalities_in(test->args[0], !holds);
  if (test->op == (holds ? Op::And : Op::Or)) {
    Inequalities all = inequalities_in(test->args[0], holds);
    const Inequalities rest = inequalities_in(test->args[1], holds);
    all.values.insert(all.values.end(), rest.values.begin(), rest.values.end());
    return {all.values, all.is_whole && rest.is_whole};
  }
  if (is_integer_value(test, holds ? 1 : 0)) return {};
  if (!is_comparison(test->op) || !is_integer(test->args[0]->type)) return {.is_whole = false};
  const Linear excess = exact_value(test->args[0]) - exact_value(test->args[1]);
  switch (holds ? test->op : opposite_of(test->op)) {
    case Op::Ge: return {{excess}};
    case Op::Gt: return {{excess - 1}};
    case Op::Le: return {{excess * -1}};
    case Op::Lt: return {{excess * -1 - 1}};
    case Op::Eq: return {{excess, excess * -1}};
    default: return {.is_whole = false};
  }
}

Expr is_empty(const Expr &count) {
  if (count->type == Type::I32) return make(Op::Eq, {count, integer(0)});
  if (count->op == Op::Cast && count->args[0]->type == Type::Bool)
    return negation_of(count->args[0]);
  return nonnegative_condition(exact_value(count) * -1);
}

Expr count_of(const ReductionRange &range) {
  const Linear length = exact_value(range.end) - exact_value(range.start);
  const Linear count =
      Prover({}).max(floor_quotient(length + (range.step - 1), Linear::of(range.step)), {});
  return cast(Type::I32, to_expr(count), count.range().fits(Type::I32) ? Op::Cast : Op::SatCast);
}

Prover::Prover(const Exprs &counts) {
  for (const Expr &count : counts) assume_positive(count);
}

void Prover::assume_positive(const Expr &count) {
  const Linear value = exact_value(count);
  facts_.push_back(value - 1);
  if (count->type == Type::I32) facts_.push_back(Linear::of(max_extent) - value);
  if (count->op == Op::Div && as_integer(count->args[1]) > 0)
    facts_.push_back(exact_value(count->args[0]) - exact_value(count->args[1]));
}

bool Prover::is_nonnegative(const Linear &value) const {
  int fuel = proof_steps;
  return prove(value, proof_depth, fuel);
}

bool Prover::prove(const Linear &value, int depth, int &fuel) const {
  const Range range = value.range();
  if (range.lo >= 0) return true;
  if (range.hi < 0 || depth == 0 || fuel-- <= 0 || range.lo < -0x1p80L) return false;
  const auto holds = [&](const Linear &weaker) { return prove(weaker, depth - 1, fuel); };
  for (const auto &[atom, factor] : value.terms) {
    const Linear rest = value - Linear::of(atom) * factor;
    if (atom->op == Op::Min || atom->op == Op::Max) {
      const bool needs_both = (atom->op == Op::Min) == (factor > 0);
      const bool first = holds(rest + exact_value(atom->args[0]) * factor);
      if (first != needs_both ? first : holds(rest + exact_value(atom->args[1]) * factor))
        return true;
    } else if (const int64_t divisor =
                   atom->op == Op::Div ? as_integer(atom->args[1]).value_or(0) : 0;
               divisor > 0 && divisor < max_extent) {
      // divisor * (a / divisor) is from a - divisor + 1 to a.
      const Linear multiple = exact_value(atom->args[0]) - (factor > 0 ? divisor - 1 : 0);
      if (holds(rest * divisor + multiple * factor + (divisor - 1))) return true;
    }
    for (const Linear &fact : facts_) {
      const Int128 own = fact.factor_of(atom);
      if (own != 0 && factor % own == 0 && factor / own > 0 && holds(value - fact * (factor / own)))
        return true;
    }
  }
  return false;
}

Linear Prover::min(const Linear &a, const Linear &b) const {
  if (is_nonnegative(b - a)) return a;
  return is_nonnegative(a - b) ? b : operation(Op::Min, a, b);
}

Linear Prover::max(const Linear &a, const Linear &b) const {
  if (is_nonnegative(a - b)) return a;
  return is_nonnegative(b - a) ? b : operation(Op::Max, a, b);
}

}  // namespace sluice
