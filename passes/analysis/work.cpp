#include "passes/analysis/work.h"

#include <bit>

#include "ir/procedures/procedure.h"
#include "ir/value_ranges.h"
#include "passes/analysis/symbolic.h"

namespace sluice {
namespace {

constexpr double division_work = 4;
constexpr double library_call_work = 20;
constexpr int64_t least_long_range = 128;

bool is_power_of_two(const Expr &e) {
  return std::has_single_bit(static_cast<uint64_t>(as_integer(e).value_or(0)));
}

}  // namespace

double own_work_of(const Program &program, const Expr &e) {
  switch (e->op) {
    case Op::Constant:
    case Op::Variable:
    case Op::Tuple:
    case Op::Sequence:
    case Op::Local:
    case Op::Get:
    case Op::Set:
    case Op::Let: return 0;
    case Op::Cast: return is_float(e->type) == is_float(e->args[0]->type) ? 0 : 1;
    case Op::Call: return work_of(program, program[e->function].body);
    case Op::Extern: return library_call_work;
    case Op::Div:
    case Op::Mod: return is_power_of_two(e->args[1]) ? 1 : division_work;
    case Op::Sqrt:
    case Op::Rsqrt: return division_work;
    default: return is_transcendental(e->op) ? library_call_work : 1;
  }
}

double work_of(const Program &program, const Expr &e) {
  if (e->op == Op::Reduce) return points_of(e) * (work_of(program, e->args.back()) + 1);
  if (e->op == Op::Loop) return rounds_of(e) * (work_of(program, e->args[1]) + 1);
  double work = 0;
  for (const Expr &arg : e->args) {
    // A constant offset in an index costs nothing: it is part of the address.
    const bool is_address = e->op == Op::Read &&
                            std::ranges::all_of(linearize(arg).terms, [](const Linear::Term &term) {
                              return term.atom->op == Op::Variable;
                            });
    if (!is_address) work += work_of(program, arg);
  }
  return work + own_work_of(program, e);
}

double typical_points(const Exprs &shape) {
  double points = 1;
  for (const Expr &extent : shape) points *= std::max(typical_value(extent), 1.0);
  return points;
}

bool is_long(const ReductionRange &range) {
  const Range &values = range.var->range;
  return range.count().value_or(max_extent) >= least_long_range &&
         values.hi - values.lo + 1 >= least_long_range;
}

bool has_long_reduction(const Expr &e) {
  return contains(e, [](const Expr &node) {
    return node->op == Op::Reduce && std::ranges::any_of(ranges_of(node), is_long);
  });
}

bool must_keep_order(const Program &program, const Expr &reduction) {
  return program.is_strict && is_float(reduction->type) &&
         (reduction->reduction == Reduction::Sum || reduction->reduction == Reduction::Prod);
}

bool is_long_sum(const Program &program, Type type, long double terms) {
  return type == Type::F32 && !program.is_strict && terms > most_plain_terms;
}

bool is_long_sum(const Program &program, const Expr &reduction) {
  if (reduction->reduction != Reduction::Sum || reduction->type != Type::F32) return false;
  Ranges ranges(program);
  long double terms = 1;
  for (const ReductionRange &range : ranges_of(reduction)) {
    const std::optional<int64_t> count = range.count();
    terms *= count ? static_cast<long double>(*count)
                   : ranges.most_points(reduce(Reduction::Each, {range}, tuple({})));
  }
  return is_long_sum(program, reduction->type, terms);
}

bool depends_on_order(const Program &program, const Expr &e) {
  return !program.is_strict && contains(e, [](const Expr &node) {
    return node->op == Op::Reduce && is_float(node->type) && node->reduction <= Reduction::Prod;
  });
}

}  // namespace sluice
