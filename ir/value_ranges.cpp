#include "ir/value_ranges.h"
#include "ir/memo.h"

#include <algorithm>
#include <cmath>

namespace sluice {

Range Ranges::of(const Expr &e) {
  if (const auto found = known_.find(e); found != known_.end()) return found->second;
  const Range range = compute(e);
  known_.emplace(e, range);
  return range;
}

bool Ranges::may_wrap(const Expr &e) {
  return !e->exact && !unwrapped_range(e->op, e->type, of_args(e)).fits(e->type);
}

Var Ranges::variable_for(std::string name, const Expr &value, std::optional<ArrayId> array,
                         Comment comment) {
  return std::make_shared<Variable>(Variable{.name = std::move(name),
                                             .type = value->type,
                                             .range = of(value),
                                             .array = array,
                                             .comment = std::move(comment)});
}

std::vector<Range> Ranges::of_args(const Expr &e) {
  std::vector<Range> args;
  args.reserve(e->args.size());
  for (const Expr &arg : e->args) args.push_back(of(arg));
  return args;
}

Range Ranges::compute(const Expr &e) {
  const Range all = e->type == Type::Void ? Range{} : Range::of_type(e->type);
  // Linear forms are bounded with no program, and may have any expression for an atom.
  const bool names_program = is_read(e) || e->op == Op::Previous || e->op == Op::Call;
  if (names_program && program_.arrays.empty() && program_.functions.empty()) return all;
  switch (e->op) {
    case Op::Constant: return Range::of_value(e->type, e->value);
    case Op::Variable: return bound_.contains(e->vars[0]) ? bound_[e->vars[0]] : e->vars[0]->range;
    case Op::Element: return e->vars[0]->range;
    case Op::Previous:
    case Op::Read:
    case Op::Load: return program_[e->array].range;
    case Op::BlockIndex:
    case Op::ThreadIndex: return {0, all.hi};
    case Op::Reduce: return of_reduction(e);
    case Op::Store:
    case Op::Scatter: return of(e->args.back());
    case Op::Let: bound_[e->vars[0]] = of(e->args[0]); return of(e->args[1]);
    case Op::Call: {
      const Function &function = program_[e->function];
      Ranges inside(program_);
      for (size_t i = 0; i < e->args.size(); i++)
        inside.bound_[function.parameters[i]] = of(e->args[i]);
      return inside.of(function.body);
    }
    default: break;
  }
  if (!is_scalar_operation(e->op)) return all;
  if (!e->exact) return apply(e->op, e->type, e->args[0]->type, of_args(e));
  const Range exact = unwrapped_range(e->op, e->type, of_args(e));
  return {std::clamp(exact.lo, all.lo, all.hi), std::clamp(exact.hi, all.lo, all.hi)};
}

Range Ranges::of_reduction(const Expr &e) {
  if (e->reduction == Reduction::Each) return of(e->args.back());
  if (finds_position(e->reduction)) return hull(e->vars[0]->range, of(e->args[0]));
  const Range all = Range::of_type(e->type);
  const Range identity = Range::of_value(e->type, identity_of(e->reduction, e->type));
  const long double points = most_points(e);
  if (points == 0) return identity;
  const Range body = e->guards ? hull(of(e->args.back()), identity) : of(e->args.back());
  if (e->reduction == Reduction::Min || e->reduction == Reduction::Max) return body;
  if (e->reduction != Reduction::Sum || is_float(e->type)) return all;
  const Range total{body.lo * points, body.hi * points};
  return total.within(all) ? total : all;
}

long double Ranges::most_points(const Expr &reduce) {
  long double points = 1;
  for (const ReductionRange &range : ranges_of(reduce)) {
    const long double length = std::max<long double>(of(range.end).hi - of(range.start).lo, 0);
    points *= std::ceil(length / static_cast<long double>(range.step));
  }
  return points;
}

Var Ranges::counter_for(std::string name, const Expr &start, const Expr &end, int64_t step) {
  const auto first = static_cast<int64_t>(of(start).lo);
  const int64_t last = std::max(first, static_cast<int64_t>(of(end).hi) - 1);
  if (start->op == Op::Constant && end->op == Op::Constant)
    return make_counter(std::move(name), first, last - (last - first) % step);
  return make_var(std::move(name), Type::I32, Range::between(first, last));
}

Range range_of_entry(const Expr &e) {
  thread_local Memo<Range> memo;
  return memo.of(e, [](const Expr &value) {
    const Program none;
    return Ranges(none).of(value);
  });
}

}  // namespace sluice
