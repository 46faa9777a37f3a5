#include "ir/empty_reductions.h"

#include <cmath>

namespace sluice {
namespace {

/// Whether a reduction over `ranges` has any point.
Expr has_points(std::vector<ReductionRange> ranges) {
  const ReductionRange last = ranges.back();
  ranges.pop_back();
  const std::optional<int64_t> count = last.count();
  const bool is_known = count && last.start->op == Op::Constant;
  Expr test =
      is_known ? integer(*count > 0 ? 1 : 0, Type::Bool) : make(Op::Gt, {last.end, last.start});
  if (ranges.empty()) return test;
  if (std::ranges::any_of(ranges, [&](const ReductionRange &each) { return uses(test, each.var); }))
    return substitute(reduce(Reduction::Any, ranges, test), {}, {});
  const Expr others = has_points(std::move(ranges));
  if (is_integer_value(others, 1) || is_integer_value(test, 1))
    return is_integer_value(test, 1) ? others : test;
  return make(Op::And, {others, test});
}

}  // namespace

Expr with_empty_case(const Expr &e) {
  const bool is_least = e->reduction == Reduction::Min;
  if (!is_float(e->type) || (!is_least && e->reduction != Reduction::Max)) return e;
  const Expr test = has_points(ranges_of(e));
  if (is_integer_value(test, 1)) return e;
  return make(Op::Select, {test, e, constant(e->type, {.real = is_least ? HUGE_VAL : -HUGE_VAL})});
}

bool is_empty_case(const Expr &e) {
  return e->op == Op::Select && is_reduce(e->args[1]) && e->args[2]->op == Op::Constant &&
         equal(e->args[0], has_points(ranges_of(e->args[1])));
}

}  // namespace sluice
