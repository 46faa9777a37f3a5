#include "passes/analysis/simplify.h"

#include <algorithm>

#include "ir/linear.h"
#include "ir/procedures/procedure.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

bool is_number(const Expr &e, int value) {
  return e->op == Op::Constant && e->vars.empty() &&
         (is_float(e->type) ? e->value.real == value : e->value.integer == value);
}

bool is_negative_literal(const Expr &e) {
  if (e->op != Op::Constant || !e->vars.empty()) return false;
  return is_float(e->type) ? e->value.real < 0
                           : is_signed_integer(e->type) && e->value.integer < 0 &&
                                 e->value.integer != lowest_integer(e->type);
}

/// The `v` for which `e` is plainly `-v`, or null.
Expr negated(const Expr &e) {
  if (e->op == Op::Neg) return e->args[0];
  if (is_negative_literal(e)) return fold(make(Op::Neg, {e}));
  if (e->op == Op::Mul && is_negative_literal(e->args[0]))
    return make({.op = Op::Mul,
                 .type = e->type,
                 .args = {negated(e->args[0]), e->args[1]},
                 .is_rounded = e->is_rounded});
  return nullptr;
}

/// An integer as something plus a constant.
struct Shifted {
  Expr base;
  Int128 offset = 0;
};

Shifted split_offset(const Expr &e) {
  if (e->op != Op::Add && e->op != Op::Sub) return {e};
  if (const auto offset = as_integer(e->args[1]))
    return {e->args[0], e->op == Op::Add ? *offset : -Int128{*offset}};
  if (const auto offset = as_integer(e->args[0]); offset && e->op == Op::Add)
    return {e->args[1], *offset};
  return {e};
}

/// For a sum that takes away a value of the host's which it has added, as moving an origin does.
/// Null for any other.
Expr without_cancelled_terms(const Expr &e) {
  if (e->type != Type::I32 || !e->exact || e->args[1]->op == Op::Constant ||
      !is_entry_value(e->args[1]))
    return nullptr;
  const Linear whole = linearize(e);
  const Linear added = linearize(e->args[1]);
  const auto is_gone = [&](const Linear::Term &term) { return whole.factor_of(term.atom) == 0; };
  if (added.is_constant() || !std::ranges::all_of(added.terms, is_gone)) return nullptr;
  const bool is_one_term =
      whole.terms.size() == 1 && whole.terms[0].factor == 1 && whole.constant == 0;
  return is_one_term || whole.range().fits(Type::I32) ? to_exact_expr(whole)
                                                      : to_wrapping_expr(whole);
}

class Simplifier {
 public:
  explicit Simplifier(const Program &program) : program_(program), ranges_(program) {}

  Expr run(const Expr &e) {
    if (e->op != Op::Let) return node(fold(map_args(e, [&](const Expr &arg) { return run(arg); })));
    const Expr value = run(e->args[0]);
    if (value->op == Op::Constant && value->vars.empty()) {
      // As a named constant it can fold further, and still reads as the source did.
      Node named = *value;
      named.vars = e->vars;
      return run(substitute(e->args[1], e->vars, {make(std::move(named))}));
    }
    const Expr body = run(e->args[1]);
    return uses(body, e->vars[0]) ? with_args(e, {value, body}) : body;
  }

 private:
  Expr node(const Expr &e) {
    if (is_comparison(e->op)) return comparison(e);
    switch (e->op) {
      case Op::Read: {
        const Expr element = table_element(program_, e);
        return element ? element : e;
      }
      case Op::Call: return call(e);
      case Op::Local: return variable(e);
      case Op::Add:
      case Op::Sub: return sum(e);
      case Op::Mul: return product(e);
      case Op::Div: return is_number(e->args[1], 1) ? e->args[0] : e;
      case Op::Shl:
      case Op::Shr: return is_number(e->args[1], 0) ? e->args[0] : e;
      case Op::Min:
      case Op::Max: return extremum(e);
      case Op::Cast: return conversion(e);
      case Op::Select:
      case Op::And:
      case Op::Or: return choice(e);
      default: return e;
    }
  }

  Expr call(const Expr &e) {
    if (!std::ranges::all_of(e->args, [](const Expr &arg) { return arg->op == Op::Constant; }))
      return e;
    const Function &function = program_[e->function];
    const Expr value = run(substitute(function.body, function.parameters, e->args));
    return value->op == Op::Constant ? constant(value->type, value->value) : e;
  }

  /// Compilers warn about a variable that is set, but never read.
  Expr variable(const Expr &e) {
    const Expr rest = rewrite(e->args[1], [&](const Expr &node) {
      return node->op == Op::Set && is_ref(node->args[0], e->vars[0]) ? sequence({}) : node;
    });
    return uses(rest, e->vars[0]) ? e : run(rest);
  }

  Expr sum(const Expr &e) {
    if (!is_float(e->type)) {
      const Shifted outer = split_offset(e);
      const Shifted inner = outer.base == e ? outer : split_offset(outer.base);
      const Int128 offset = outer.offset + inner.offset;
      if (outer.base != e && offset == 0) return inner.base;
      if (inner.base != outer.base && Range::between(offset, offset).fits(Type::I16)) {
        const Exprs args{inner.base, integer(offset < 0 ? -offset : offset, e->type)};
        return make({.op = offset < 0 ? Op::Sub : Op::Add,
                     .type = e->type,
                     .args = args,
                     .exact = e->exact && outer.base->exact});
      }
    }
    if (const Expr rest = without_cancelled_terms(e)) return rest;
    const Expr positive = negated(e->args[1]);
    if (!positive) return e;
    return make({.op = e->op == Op::Add ? Op::Sub : Op::Add,
                 .type = e->type,
                 .args = {e->args[0], positive},
                 .exact = e->exact && !ranges_.may_wrap(e->args[1]),
                 .unrolled = e->unrolled});
  }

  static Expr product(const Expr &e) {
    for (size_t side = 0; side < 2; side++) {
      const Expr &factor = e->args[side];
      if (is_number(factor, 1)) return e->args[1 - side];
      if (is_number(factor, -1))
        return make(
            {.op = Op::Neg, .type = e->type, .args = {e->args[1 - side]}, .exact = e->exact});
      if (is_number(factor, 0) && !is_float(e->type)) return factor;
    }
    return e;
  }

  Expr extremum(const Expr &e) {
    const Range a = ranges_.of(e->args[0]);
    const Range b = ranges_.of(e->args[1]);
    if (a.may_be_nan || b.may_be_nan) return e;
    if (a.hi <= b.lo) return e->args[e->op == Op::Min ? 0 : 1];
    return b.hi <= a.lo ? e->args[e->op == Op::Min ? 1 : 0] : e;
  }

  /// Compilers warn about a comparison that types alone decide.
  Expr comparison(const Expr &e) {
    if (is_float(e->args[0]->type)) return e;
    if ((e->op == Op::Eq || e->op == Op::Ne) && e->args[0]->op == Op::Constant &&
        e->args[1]->op != Op::Constant)
      return comparison(with_args(e, {e->args[1], e->args[0]}));
    const Range a = ranges_.of(e->args[0]);
    const Range b = ranges_.of(e->args[1]);
    const bool is_same = equal(e->args[0], e->args[1]);
    const auto result = [&](int order) { return fold(make(e->op, {integer(order), integer(0)})); };
    const int least = is_same ? 0 : static_cast<int>(a.lo > b.hi) - static_cast<int>(a.lo < b.hi);
    const int most = is_same ? 0 : static_cast<int>(a.hi > b.lo) - static_cast<int>(a.hi < b.lo);
    for (int order = least + 1; order <= most; order++) {
      if (!equal(result(order), result(least))) return e;
    }
    return result(least);
  }

  static Expr conversion(const Expr &e) {
    const Expr &inner = e->args[0];
    const bool was_widened = inner->op == Op::Cast && holds_all(inner->type, inner->args[0]->type);
    return was_widened && is_float(inner->type) == is_float(inner->args[0]->type)
               ? cast(e->type, inner->args[0])
               : e;
  }

  static Expr choice(const Expr &e) {
    const auto test = as_integer(e->args[0]);
    if (e->op == Op::Select) return test ? e->args[*test != 0 ? 1 : 2] : e;
    const int64_t neutral = e->op == Op::And ? 1 : 0;
    if (test) return e->args[*test == neutral ? 1 : 0];
    const auto second = as_integer(e->args[1]);
    return second ? e->args[*second == neutral ? 0 : 1] : e;
  }

  const Program &program_;
  Ranges ranges_;
};

}  // namespace

Expr inline_call(const Program &program, const Expr &call) {
  const Function &function = program[call->function];
  Exprs values;
  for (size_t i = 0; i < call->args.size(); i++)
    values.push_back(
        value_of(Ranges(program).variable_for(function.parameters[i]->name, call->args[i])));
  Expr body = substitute(function.body, function.parameters, values);
  for (size_t i = values.size(); i-- > 0;) body = let(values[i]->vars[0], call->args[i], body);
  return body;
}

Expr simplify(const Program &program, const Expr &e) { return Simplifier(program).run(e); }

}  // namespace sluice
