#include "passes/analysis/running_totals.h"

#include "ir/linear.h"
#include "passes/analysis/collisions.h"

namespace sluice {
namespace {

/// Without the casts that keep the bits which the array's type has.
Expr bare(const Expr &e, Type type) {
  const bool keeps_bits = e->op == Op::Cast && is_integer(e->type) &&
                          is_integer(e->args[0]->type) &&
                          bytes_of(e->args[0]->type) >= bytes_of(type);
  return keeps_bits ? bare(e->args[0], type) : e;
}

/// `a + b - c` as `a + b + -c`.
Expr without_subtractions(const Expr &e) {
  if (!is_integer(e->type) || (e->op != Op::Add && e->op != Op::Sub)) return e;
  return make(Op::Add, {without_subtractions(e->args[0]),
                        e->op == Op::Sub ? make(Op::Neg, {e->args[1]}) : e->args[1]});
}

/// Whether `test` fails only at the first step.
bool is_past_start(const Expr &test, const ReductionRange &steps) {
  return test->op == Op::Gt && is_ref(test->args[0], steps.var) &&
         equal(test->args[1], steps.start);
}

}  // namespace

std::optional<RunningTotal> running_total_in(const Array &array, const Expr &stored,
                                             llvm::function_ref<bool(const Expr &)> is_previous) {
  const Expr value = without_subtractions(bare(stored, array.type));
  constexpr std::array kinds{Reduction::Sum, Reduction::Prod, Reduction::Min, Reduction::Max};
  const auto *kind = std::ranges::find(kinds, value->op, combiner_of);
  const bool is_in_any_order = is_integer(array.type) || array.may_reorder;
  if (kind == kinds.end() || !is_in_any_order) return std::nullopt;
  RunningTotal total{*kind};
  Exprs terms;
  for (const Expr &term : is_float(array.type) ? value->args : terms_of(value->op, value)) {
    // A sum or a product may wrap at any time. The others must compare values that can be stored.
    const bool is_widened = term->op == Op::Cast && term->args[0]->type == array.type &&
                            Range::of_type(array.type).fits(term->type);
    if (*kind >= Reduction::Min && term->type != array.type && !is_widened) return std::nullopt;
    const Expr own = *kind < Reduction::Min ? bare(term, array.type)
                     : is_widened           ? term->args[0]
                                            : term;
    if (!total.previous && is_previous(own)) {
      total.previous = own;
    } else {
      terms.push_back(term);
    }
  }
  if (!total.previous) return std::nullopt;
  total.term = cast(array.type, bare(join(value->op, terms), array.type));
  return total;
}

std::optional<RunningTotal> running_total_along(const Array &array, ArrayId own, const Expr &body,
                                                const ReductionRange &steps, size_t axis) {
  const Expr &store = under_lets(body);
  if (store->op != Op::Store || !is_integer(array.type) || !array.borders.empty() ||
      steps.step != 1)
    return std::nullopt;
  const Exprs target = target_of(store);
  Exprs others = target;
  if (!is_ref(std::exchange(others[axis], integer(0)), steps.var) || uses(tuple(others), steps.var))
    return std::nullopt;
  const auto is_before = [&](const Expr &e) {
    if (!is_read(e) || e->array != own) return false;
    Exprs indices = e->args;
    return linearize(std::exchange(indices[axis], integer(0))) == linearize(target[axis]) - 1 &&
           equal(indices, others);
  };
  std::optional<RunningTotal> total =
      running_total_in(array, store->args.back(), [&](const Expr &e) {
        return is_before(e->op == Op::Select && is_past_start(e->args[0], steps) ? e->args[1] : e);
      });
  if (!total) return std::nullopt;
  total->term = with_lets_kept(body, [&](const Expr &) { return total->term; });
  const auto reads_other_step = [&](const Expr &e) {
    return is_read(e) && e->array == own && !equal(e->args, target);
  };
  return contains(total->term, reads_other_step) ? std::nullopt : total;
}

}  // namespace sluice
