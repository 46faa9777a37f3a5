#include "frontend/reductions.h"

#include "frontend/float_widths.h"
#include "frontend/operators.h"
#include "ir/empty_reductions.h"

namespace sluice {
namespace {

std::vector<ReductionRange> declare_ranges(const ast::Expr &e, size_t first, Scope &scope) {
  std::vector<ReductionRange> ranges;
  for (size_t i = first; i + 1 < e.args.size(); i++)
    ranges.push_back(scope.declare_range(e.args[i]));
  return ranges;
}

}  // namespace

Value check_reduction(const ast::Expr &e, Scope &scope) {
  const Reduction kind = e.reduction;
  if (finds_position(kind)) require_part_count(e, e.args.size() - 1, 1);
  const auto names = scope.block();
  const auto pointwise = scope.use_host(nullptr);
  const std::vector<ReductionRange> ranges = declare_ranges(e, 0, scope);
  const Value body = scope.check(e.args.back());
  const bool is_logical = kind == Reduction::Any || kind == Reduction::All;
  (is_logical ? require_bool : require_number)(body);
  return at_both_widths({body}, [&](const std::vector<Value> &terms) {
    const Type own = terms[0].natural_type();
    const bool keeps_type = kind == Reduction::Min || kind == Reduction::Max;
    const Type type = keeps_type && own != Type::F16 ? own : promoted(own);
    const Expr result = with_empty_case(reduce(kind, ranges, with_type(terms[0], type), e.span));
    return typed_value(keeps_type ? cast(own, result) : result, e.span);
  });
}

// The first best point is in the first row whose best is the best of all. So each range has a
// search of its own, and the inner ones stay plain minima, which vectorise.
Value check_position(const ast::Expr &e, const std::vector<Value> &earlier, Scope &scope) {
  const auto names = scope.block();
  const auto pointwise = scope.use_host(nullptr);
  Exprs have_points;
  for (size_t i = 0; i < earlier.size(); i++) {
    const ReductionRange range = scope.range(e.args[i]);
    Expr found = substitute(earlier[i].typed, {}, {});
    if (!range.var->is_counter || range.count() == 0) {
      // It is in the range already, but bounds analysis must see that.
      have_points.push_back(make(Op::Gt, {range.end, range.start}));
      found = make(Op::Min, {make(Op::Max, {found, range.start}),
                             fold(make(Op::Sub, {range.end, integer(1)}))});
    }
    scope.declare(e.args[i].name, typed_value(found, e.args[i].span));
  }
  const std::vector<ReductionRange> ranges = declare_ranges(e, earlier.size(), scope);
  const Value body = scope.check(e.args.back());
  require_number(body);
  Expr best = with_type(body, promoted(body.natural_type()));
  if (ranges.size() > 1) {
    const std::vector<ReductionRange> inner{ranges.begin() + 1, ranges.end()};
    // An empty row must lose even to the worst value. For floats, it gives NaN.
    const auto is_ragged = [&](const ReductionRange &range) {
      return uses(tuple({range.start, range.end}), ranges[0].var);
    };
    if (is_integer(best->type) && bytes_of(best->type) == 4 &&
        std::ranges::any_of(inner, is_ragged))
      best = cast(Type::I64, best);
    best = reduce(e.reduction == Reduction::ArgMin ? Reduction::Min : Reduction::Max, inner, best,
                  e.span);
  }
  const Expr position = reduce(e.reduction, {ranges[0]}, best, e.span);
  if (have_points.empty()) return typed_value(position, e.span);
  return typed_value(make(Op::Select, {join(Op::And, have_points), position, ranges[0].start}),
                     e.span);
}

}  // namespace sluice
