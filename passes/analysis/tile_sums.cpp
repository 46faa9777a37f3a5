#include "passes/analysis/tile_sums.h"

#include <bit>

namespace sluice {
namespace {

/// A round has at least this many points.
constexpr int64_t widest_tile = 32;

}  // namespace

bool is_across_lanes(const Expr &reduction, const ReductionRange &range) {
  const int64_t count = range.count().value_or(0);
  return is_integer(reduction->type) && reduction->reduction <= Reduction::Max &&
         reduction->reduction != Reduction::Prod && is_integer_value(range.start, 0) &&
         range.step == 1 && count <= widest_tile &&
         std::has_single_bit(static_cast<uint64_t>(count));
}

Expr tile_start(const Var &column, int64_t width) {
  return make_exact(Op::Mul, {make(Op::Div, {value_of(column), integer(width)}), integer(width)});
}

Expr at_column(const Expr &term, const Linear &start, const Var &offset, const Expr &column,
               const Expr &alone) {
  const Linear both = start + Linear::of(value_of(offset));
  const Rewriter visit = [&](const Expr &e) {
    if (!uses(e, offset)) return e;
    const Linear sum = e->type == Type::I32 ? linearize(e) : Linear();
    const Linear rest = sum - both;
    const auto is_left = [&](const Linear::Term &own) { return rest.factor_of(own.atom) != 0; };
    if (std::ranges::none_of(both.terms, is_left) && !uses(to_wrapping_expr(rest), offset))
      return e->exact ? to_exact_expr(linearize(column) + rest)
                      : to_wrapping_expr(linearize(column) + rest);
    return e->op == Op::Variable ? alone : map_args(e, visit);
  };
  return visit(term);
}

}  // namespace sluice
