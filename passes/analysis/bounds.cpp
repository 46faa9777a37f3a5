#include "passes/analysis/bounds.h"

#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>
#include <cmath>

namespace sluice {
namespace {

// Definitions are followed this deep whatever their size, and further while the fuel lasts.
constexpr int least_depth = 2;
constexpr int definitions_per_index = 64;
constexpr int most_expanded_nodes = 512;

Bounds exactly(const Linear &value) { return {value, value, value}; }

/// Whether products of such bounds are sure to fit i64.
bool is_moderate(const Bounds &bounds) {
  return std::max(-typical_value(bounds.lo), typical_value(bounds.hi)) <= 0x1p32;
}

}  // namespace

bool is_unbounded(const Bounds &bounds) {
  return std::max(-typical_value(bounds.lo), typical_value(bounds.hi)) >= max_extent;
}

Bounds BoundsAnalysis::of(const Expr &e, const Guards &guards, Premises &premises) {
  facts_.clear();
  for (const Guard &guard : guards) {
    fuel_ = definitions_per_index;
    assume(guard.test, guard.holds, guard.owner);
  }
  const llvm::SaveAndRestore collect(premises_, &premises);
  fuel_ = definitions_per_index;
  return evaluate(e);
}

Expr definition_of(const Program &program, const Expr &e) {
  // A definition that uses an argument twice doubles it, and a chain of those would never end.
  int nodes = 0;
  if (contains(e, [&](const Expr &) { return ++nodes > most_expanded_nodes; })) return nullptr;
  if (e->op == Op::Call) return expand_call(program, e);
  if (!is_read(e)) return nullptr;
  const Array &array = program[e->array];
  if (array.kind != Array::Kind::Stage || !array.borders.empty()) return table_element(program, e);
  return substitute(array.definition, array.indices, e->args);
}

const Bounds *BoundsAnalysis::bounds_of_variable(const Expr &e) const {
  const auto found = e->op == Op::Variable ? variables_.find(e->vars[0]) : variables_.end();
  return found == variables_.end() ? nullptr : std::get_if<Bounds>(&found->second);
}

Expr BoundsAnalysis::meaning_of(const Expr &e) const {
  if (e->op == Op::Let) return without_lets(e);
  if (e->op != Op::Variable) return definition_of(program_, e);
  const auto found = variables_.find(e->vars[0]);
  const Expr *value = found == variables_.end() ? nullptr : std::get_if<Expr>(&found->second);
  return value != nullptr ? *value : nullptr;
}

void BoundsAnalysis::assume(const Expr &test, bool holds, const Expr &owner) {
  const bool is_conjunction = test->op == Op::And || test->op == Op::BitAnd;
  const bool is_disjunction = test->op == Op::Or || test->op == Op::BitOr;
  if (test->op == Op::Not) {
    assume(test->args[0], !holds, owner);
  } else if (holds ? is_conjunction : is_disjunction) {
    for (const Expr &part : test->args) assume(part, holds, owner);
  } else if (is_comparison(test->op) && is_integer(test->args[0]->type)) {
    assume_comparison(test, holds, owner);
  } else if (test->op == Op::Inside && holds) {
    assume_comparison(make(Op::Ge, {test->args[0], integer(0)}), true, owner);
    assume_comparison(make(Op::Lt, test->args), true, owner);
  } else if (const Expr definition = fuel_-- > 0 ? meaning_of(test) : nullptr) {
    assume(definition, holds, owner);
  }
}

void BoundsAnalysis::assume_comparison(const Expr &test, bool holds, const Expr &owner) {
  Premises own;
  const llvm::SaveAndRestore collect(premises_, &own);
  const Bounds a = evaluate(test->args[0]);
  const Bounds b = evaluate(test->args[1]);
  const Linear excess = a.form - b.form;
  const auto add = [&](const Linear &value) {
    // In a chain of thresholds, each makes the last of no use.
    std::erase_if(facts_, [&](const Fact &fact) {
      const Linear slack = fact.value - value;
      return own.obligations.empty() && slack.is_constant() && slack.constant > 0;
    });
    facts_.push_back({value, owner, own.obligations, own.guards});
  };
  const Op op = holds ? test->op : opposite_of(test->op);
  if (op == Op::Ge || op == Op::Eq) add(excess);
  if (op == Op::Le || op == Op::Eq) add(excess * -1);
  // Being unequal helps only at one end of a range.
  if (op == Op::Gt || (op == Op::Ne && prover_.is_nonnegative(a.lo - b.hi))) add(excess - 1);
  if (op == Op::Lt || (op == Op::Ne && prover_.is_nonnegative(b.lo - a.hi))) add(excess * -1 - 1);
}

Bounds BoundsAnalysis::evaluate(const Expr &e) {
  Bounds bounds = from_structure(e);
  const Bounds numeric = from_range(e);
  if (bounds.lo.is_constant())
    bounds.lo.constant = std::max(bounds.lo.constant, numeric.lo.constant);
  if (bounds.hi.is_constant())
    bounds.hi.constant = std::min(bounds.hi.constant, numeric.hi.constant);
  if (bounds.lo == bounds.hi && is_entry_value(e)) return exactly(bounds.lo);
  apply_facts(bounds);
  return bounds;
}

/// For an operand that is allowed to wrap, as a hash does before it is masked.
Bounds BoundsAnalysis::evaluate_without_obligations(const Expr &e) {
  const llvm::SaveAndRestore forbid(may_oblige_, false);
  return evaluate(e);
}

Bounds BoundsAnalysis::from_range(const Expr &e) {
  const Range range = ranges_.of(e);
  return {Linear::of(static_cast<Int128>(range.lo)), Linear::of(static_cast<Int128>(range.hi)),
          Linear::of(e)};
}

Bounds BoundsAnalysis::from_structure(const Expr &e) {
  switch (e->op) {
    case Op::Variable:
      if (const Bounds *known = bounds_of_variable(e)) return *known;
      if (const Expr value = meaning_of(e); value && fuel_-- > 0) return from_definition(e, value);
      if (!e->vars[0]->is_entry) return from_range(e);
      if (bytes_of(e->type) < 8) return exactly(Linear::of(e));
      // A 64-bit scalar must be small before bounds can be computed from it.
      return unless_it_wraps(exactly(Linear::of(e)), e,
                             integer_type(4, is_signed_integer(e->type)));
    case Op::Neg:
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div:
    case Op::Shl:
    case Op::Shr:
    case Op::Min:
    case Op::Max:
    case Op::Abs:
    case Op::AbsDiff:
      if (Bounds bounds = of_arithmetic(e); bounds.lo == bounds.hi || !is_entry_value(e))
        return bounds;
      break;
    case Op::Mod:
    case Op::BitAnd:
      if (!is_entry_value(e)) return of_mask(e);
      break;
    case Op::Select:
      if (!is_entry_value(e)) return of_choice(e);
      break;
    case Op::Cast:
    case Op::SatCast: return of_cast(e);
    default:
      if (const Expr definition = depth_ < least_depth || fuel_-- > 0 ? meaning_of(e) : nullptr)
        return from_definition(e, definition);
  }
  // The host and a device agree on integers, but need not on floats.
  const bool is_known = is_entry_value(e) && bytes_of(e->type) < 8 &&
                        !contains(e, [](const Expr &node) { return is_float(node->type); });
  return is_known ? exactly(Linear::of(e)) : from_range(e);
}

Bounds BoundsAnalysis::from_definition(const Expr &e, const Expr &definition) {
  const llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  Bounds bounds = evaluate(definition);
  // A reduction binds fresh variables each time it is expanded, so no guard would match it.
  const auto is_opaque = [](const Linear::Term &term) {
    return contains(term.atom, [](const Expr &node) { return binds_variables(node->op); });
  };
  if (std::ranges::any_of(bounds.form.terms, is_opaque)) bounds.form = Linear::of(e);
  return bounds;
}

Bounds BoundsAnalysis::of_arithmetic(const Expr &e) {
  const Bounds a = evaluate(e->args[0]);
  Bounds b = e->args.size() == 2 ? evaluate(e->args[1]) : exactly({});
  const Linear whole = Linear::of(e);
  const auto checked = [&](const Bounds &bounds) { return unless_it_wraps(bounds, e, e->type); };
  if (e->op == Op::Shl || e->op == Op::Shr) {
    const auto count = static_cast<int>(floor_mod(b.lo.constant, bits_of(e->type)));
    if (!b.lo.is_constant() || b.lo != b.hi) {
      return e->op == Op::Shr ? Bounds{prover_.min(a.lo, {}), prover_.max(a.hi, {}), whole}
                              : from_range(e);
    }
    b = exactly(Linear::of(Int128{1} << count));
  }
  switch (e->op) {
    case Op::Neg: return checked({a.hi * -1, a.lo * -1, a.form * -1});
    case Op::Add: return checked({a.lo + b.lo, a.hi + b.hi, a.form + b.form});
    case Op::Sub: return checked({a.lo - b.hi, a.hi - b.lo, a.form - b.form});
    case Op::Mul:
    case Op::Shl:
      return is_moderate(a) && is_moderate(b) ? checked(of_product(a, b, e)) : from_range(e);
    case Op::Div:
    case Op::Shr:
      return is_moderate(a) && is_moderate(b) ? checked(of_quotient(a, b, e)) : from_range(e);
    case Op::Min: return {prover_.min(a.lo, b.lo), prover_.min(a.hi, b.hi), whole};
    case Op::Max: return {prover_.max(a.lo, b.lo), prover_.max(a.hi, b.hi), whole};
    default:
      return checked({prover_.max(prover_.max(a.lo - b.hi, b.lo - a.hi), {}),
                      prover_.max(a.hi - b.lo, b.hi - a.lo), whole});
  }
}

Bounds BoundsAnalysis::of_product(const Bounds &a, const Bounds &b, const Expr &e) {
  const Linear form =
      a.form.is_constant() || b.form.is_constant() ? product(a.form, b.form) : Linear::of(e);
  if (prover_.is_nonnegative(a.lo) && prover_.is_nonnegative(b.lo))
    return {product(a.lo, b.lo), product(a.hi, b.hi), form};
  Bounds bounds{product(a.lo, b.lo), product(a.lo, b.lo), form};
  for (const Linear &corner : {product(a.lo, b.hi), product(a.hi, b.lo), product(a.hi, b.hi)}) {
    bounds.lo = prover_.min(bounds.lo, corner);
    bounds.hi = prover_.max(bounds.hi, corner);
  }
  return bounds;
}

Bounds BoundsAnalysis::of_quotient(const Bounds &a, const Bounds &b, const Expr &e) {
  const bool keeps_order = prover_.is_nonnegative(b.lo);
  if (b.lo != b.hi)
    return keeps_order ? Bounds{prover_.min(a.lo, {}), prover_.max(a.hi, {}), Linear::of(e)}
                       : from_range(e);
  const Linear first = floor_quotient(a.lo, b.lo);
  const Linear last = floor_quotient(a.hi, b.lo);
  if (keeps_order) return {first, last, Linear::of(e)};
  return {prover_.min(first, last), prover_.max(first, last), Linear::of(e)};
}

Bounds BoundsAnalysis::of_mask(const Expr &e) {
  const Bounds a = evaluate_without_obligations(e->args[0]);
  const Bounds b = evaluate_without_obligations(e->args[1]);
  const bool a_counts = prover_.is_nonnegative(a.lo);
  const bool b_counts = prover_.is_nonnegative(b.lo);
  if (e->op == Op::Mod) {
    const Linear most = prover_.max(b.hi - 1, {});
    return {prover_.min(b.lo + 1, {}), a_counts && b_counts ? prover_.min(a.hi, most) : most,
            Linear::of(e)};
  }
  if (a_counts && b_counts) return {{}, prover_.min(a.hi, b.hi), Linear::of(e)};
  return a_counts || b_counts ? Bounds{{}, a_counts ? a.hi : b.hi, Linear::of(e)} : from_range(e);
}

Bounds BoundsAnalysis::of_choice(const Expr &e) {
  const auto arm = [&](bool holds) {
    const llvm::SaveAndRestore outer_facts(facts_);
    assume(e->args[0], holds, e);
    return evaluate(e->args[holds ? 1 : 2]);
  };
  const Bounds chosen = arm(true);
  const Bounds otherwise = arm(false);
  return {prover_.min(chosen.lo, otherwise.lo), prover_.max(chosen.hi, otherwise.hi),
          Linear::of(e)};
}

Bounds BoundsAnalysis::of_cast(const Expr &e) {
  const Expr &operand = e->args[0];
  Bounds bounds = from_range(e);
  if (is_float(operand->type)) {
    if (const Expr lo = float_bound(operand, false); lo && bytes_of(e->type) < 8)
      bounds.lo = Linear::of(cast(e->type, lo));
    if (const Expr hi = float_bound(operand, true); hi && bytes_of(e->type) < 8)
      bounds.hi = Linear::of(cast(e->type, hi));
    return bounds;
  }
  if (operand->type == Type::Bool) return bounds;
  // Narrowing to 8 or 16 bits is a way to wrap on purpose.
  const llvm::SaveAndRestore forbid(may_oblige_, may_oblige_ && bytes_of(e->type) >= 4);
  const Bounds inner = evaluate(operand);
  if (e->op == Op::Cast) return unless_it_wraps(inner, e, e->type);
  const auto saturate = [&](const Linear &value) {
    return prover_.min(prover_.max(value, Linear::of(lowest_integer(e->type))),
                       Linear::of(highest_integer(e->type)));
  };
  return {saturate(inner.lo), saturate(inner.hi), bounds.form};
}

/// An entry value that bounds a float, which is then never NaN; or null. It follows only the
/// operations that every target rounds alike.
Expr BoundsAnalysis::float_bound(const Expr &e, bool is_upper) {
  const auto inner = [&](size_t i) { return float_bound(e->args[i], is_upper); };
  const bool scales = e->op == Op::Mul && e->args[1]->op == Op::Constant &&
                      std::isnormal(e->args[1]->value.real) && e->args[1]->value.real > 0;
  if (e->op == Op::Cast && is_integer(e->args[0]->type)) {
    const Bounds bounds = evaluate(e->args[0]);
    if (!is_unbounded(bounds)) return cast(e->type, to_expr(is_upper ? bounds.hi : bounds.lo));
  } else if (e->op == Op::Min || e->op == Op::Max) {
    const Expr a = inner(0);
    const Expr b = inner(1);
    if (a && b) return fold(make(e->op, {a, b}));
    if ((a || b) && is_upper == (e->op == Op::Min)) return a ? a : b;
  } else if (scales || (e->op >= Op::Floor && e->op <= Op::Trunc)) {
    Exprs args = e->args;
    args[0] = inner(0);
    if (args[0]) return fold(with_args(e, args));
  } else if (const Expr definition = fuel_-- > 0 ? meaning_of(e) : nullptr) {
    const llvm::SaveAndRestore deeper(depth_, depth_ + 1);
    return float_bound(definition, is_upper);
  }
  const Range range = ranges_.of(e);
  const auto bound = static_cast<double>(is_upper ? range.hi : range.lo);
  return range.may_be_nan || std::isinf(bound)
             ? nullptr
             : constant(e->type, scalar_from_real(e->type, bound));
}

/// `bounds` if they fit `type`, or would at everyday sizes and so can be checked on entry.
Bounds BoundsAnalysis::unless_it_wraps(const Bounds &bounds, const Expr &e, Type type) {
  if (e->exact) return bounds;
  // Bounds are computed in i64, and need room to be compared there.
  const Int128 limit = Int128{1} << 62;
  std::vector<Linear> needed;
  for (const Linear &room : {bounds.lo - std::max(lowest_integer(type), -limit),
                             Linear::of(std::min(highest_integer(type), limit)) - bounds.hi}) {
    if (prover_.is_nonnegative(room)) continue;
    if (!may_oblige_ || typical_value(room) < 0) return from_range(e);
    needed.push_back(room);
  }
  // A u64 is checked through its bits as an i64, which must not look negative.
  if (e->op == Op::Variable && e->type == Type::U64)
    needed.push_back(Linear::of(cast(Type::I64, e)));
  premises_->obligations.insert(premises_->obligations.end(), needed.begin(), needed.end());
  if (depth_ == 0 && e->op >= Op::Neg && e->op <= Op::Mul) premises_->exact.insert(e);
  return bounds;
}

/// The least or greatest that `value` can be, if all its atoms are entry values or indices.
std::optional<Linear> BoundsAnalysis::extreme(const Linear &value, bool is_upper) const {
  Linear sum = Linear::of(value.constant);
  for (const auto &[atom, factor] : value.terms) {
    if (const Bounds *known = bounds_of_variable(atom)) {
      sum = sum + ((factor > 0) == is_upper ? known->hi : known->lo) * factor;
    } else if (is_entry_value(atom) &&
               !contains(atom, [](const Expr &node) { return is_float(node->type); })) {
      sum = sum + Linear::of(atom) * factor;
    } else {
      return std::nullopt;
    }
  }
  return sum;
}

void BoundsAnalysis::apply_facts(Bounds &bounds) {
  for (const Fact &fact : facts_) {
    for (const auto &[atom, factor] : bounds.form.terms) {
      const Int128 own = is_entry_value(atom) ? 0 : fact.value.factor_of(atom);
      if (own == 0 || std::max(own, -own) > max_extent) continue;
      // Adding or subtracting a multiple of the fact cancels the atom, and leaves a bound.
      const bool is_upper = (own > 0) != (factor > 0);
      const Int128 scale = std::max(own, -own);
      const std::optional<Linear> scaled =
          extreme(bounds.form * scale - fact.value * (own > 0 ? factor : -factor), is_upper);
      if (!scaled) continue;
      const Linear candidate =
          floor_quotient(is_upper ? *scaled : *scaled + (scale - 1), Linear::of(scale));
      Linear &bound = is_upper ? bounds.hi : bounds.lo;
      const Linear tighter =
          is_upper ? prover_.min(bound, candidate) : prover_.max(bound, candidate);
      if (tighter == bound) continue;
      bound = tighter;
      premises_->obligations.insert(premises_->obligations.end(), fact.obligations.begin(),
                                    fact.obligations.end());
      premises_->guards.insert(fact.guards.begin(), fact.guards.end());
      premises_->guards.insert(fact.owner);
    }
  }
}

}  // namespace sluice
