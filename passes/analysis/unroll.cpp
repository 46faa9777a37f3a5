#include "passes/analysis/unroll.h"

#include <algorithm>
#include <cmath>

#include "ir/value_ranges.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/read_patterns.h"
#include "passes/analysis/shared_ranges.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/work.h"
#include "passes/tuning/hvx.h"

namespace sluice {
namespace {

/// However much a schedule asks for.
constexpr double most_given_terms = 1024;

/// How many terms `e` would have with all of its reductions unrolled.
double terms_in(const Expr &e) {
  double terms = 1;
  for (const Expr &arg : e->args) terms = std::max(terms, terms_in(arg));
  return e->op == Op::Reduce ? terms * points_of(e) : terms;
}

class Unroller {
 public:
  Unroller(const Program &program, const Target &target)
      : program_(program), target_(target), ranges_(program) {}

  Expr run(const Expr &e) {
    if (e->op == Op::Call && target_.selects_vectors &&
        work_of(program_, program_[e->function].body) <= hvx::most_inlined_call_work)
      return run(inline_call(program_, e));
    if (e->op != Op::Reduce || e->reduction == Reduction::Each)
      return map_args(e, [&](const Expr &arg) { return run(arg); });
    return run_reduction(with_constant_ranges(e));
  }

  Expr in_order(const Expr &e, const Expr &start) {
    if (!is_short(e)) return nullptr;
    Exprs terms{start};
    Exprs point;
    if (points_of(e) > 0) unroll(e, point, &terms);
    return join(combiner_of(e->reduction), terms);
  }

 private:
  [[nodiscard]] bool is_short(const Expr &e) const {
    const auto has_mapping = [](const Var &var) { return var->loop.mapping.has_value(); };
    if (std::ranges::any_of(e->vars, has_mapping)) {
      const auto stays = [](const Var &var) {
        return var->loop.mapping.value_or(Mapping::Unrolled) != Mapping::Unrolled;
      };
      return std::ranges::none_of(e->vars, stays) && !e->guards && !finds_position(e->reduction) &&
             terms_in(e) <= most_given_terms;
    }
    const double limit = tuning_of(target_).most_unrolled_terms;
    const bool is_shared =
        target_.is_gpu && !must_keep_order(program_, e) && spans_short_rows(program_, e);
    if (!target_.selects_vectors && has_stages_for_each(program_, e)) return false;
    return !e->guards && !finds_position(e->reduction) && terms_in(e) <= limit && !is_shared &&
           !e->vars[0]->loop.is_outside();
  }

  /// `x - 1..x + 2` is a window like any other.
  Expr with_constant_ranges(const Expr &e) {
    std::vector<ReductionRange> ranges = ranges_of(e);
    std::vector<Var> vars;
    Exprs values;
    for (ReductionRange &range : ranges) {
      range.start = simplify(program_, substitute(range.start, vars, values));
      range.end = simplify(program_, substitute(range.end, vars, values));
      const auto may_wrap = [&](const Expr &node) {
        return node->op >= Op::Neg && node->op <= Op::Mul && is_integer(node->type) &&
               ranges_.may_wrap(node);
      };
      const std::optional<int64_t> count = range.count();
      if (!count || *count > max_extent || range.var->is_counter || range.var->loop.is_outside() ||
          finds_position(e->reduction) || contains(range.start, may_wrap) ||
          contains(range.end, may_wrap))
        continue;
      Variable counter = *range.var;
      counter.range = Range::between(0, std::max<int64_t>(*count - 1, 0));
      counter.is_counter = true;
      const Var position = std::make_shared<Variable>(std::move(counter));
      vars.push_back(range.var);
      values.push_back(value_at(range, value_of(position)));
      range = {position, integer(0), integer(*count)};
    }
    const Expr body = vars.empty() ? e->args.back() : substitute(e->args.back(), vars, values);
    return reduce(e->reduction, ranges, body, e->span);
  }

  Expr run_reduction(const Expr &e) {
    const Expr identity = constant(e->type, identity_of(e->reduction, e->type));
    if (!e->guards && points_of(e) == 0)
      return finds_position(e->reduction) ? e->args[0] : identity;
    if (!is_short(e)) return map_args(e, [&](const Expr &arg) { return run(arg); });
    const bool needs_zero = e->reduction == Reduction::Sum && is_float(e->type);
    if (must_keep_order(program_, e)) return in_order(e, identity);
    Exprs point;
    Exprs terms;
    const Expr unrolled = unroll(e, point, &terms);
    // A sum starts from 0, which changes it only if every term is -0.
    const auto may_be = [&](const Expr &term) { return may_be_negative_zero(term); };
    return needs_zero && std::ranges::all_of(terms, may_be) ? from_zero(unrolled) : unrolled;
  }

  /// At the front, a first product takes it for free. There it makes nvcc spill, so on a GPU it is
  /// at the end.
  [[nodiscard]] Expr from_zero(const Expr &sum) const {
    const Expr zero = integer(0, sum->type);
    if (target_.is_gpu) return make(Op::Add, {sum, zero});
    if (sum->op == Op::Add) return with_args(sum, {from_zero(sum->args[0]), sum->args[1]});
    return make(Op::Add, {zero, sum});
  }

  bool may_be_negative_zero(const Expr &e, int depth = 4) {
    const auto may_be = [&](const Expr &arg) { return may_be_negative_zero(arg, depth); };
    switch (e->op) {
      case Op::Constant: return e->value.real == 0 && std::signbit(e->value.real);
      case Op::Cast: return is_float(e->args[0]->type);
      case Op::Abs:
      case Op::AbsDiff:
      case Op::Exp:
      case Op::Exp2: return false;
      case Op::Reduce: return e->reduction != Reduction::Sum;
      case Op::Add: return std::ranges::all_of(e->args, may_be);
      case Op::Sub: return may_be(e->args[0]);
      case Op::Mul:
        return !equal(e->args[0], e->args[1]) && std::ranges::any_of(e->args, [&](const Expr &arg) {
          const Range range = ranges_.of(arg);
          return range.lo < 0 || (range.lo == 0 && may_be(arg));
        });
      case Op::Read: {
        const Array &stage = program_[e->array];
        const bool has_constant_border = std::ranges::any_of(
            stage.borders, [](const Border &border) { return border.outside != nullptr; });
        if (stage.kind == Array::Kind::Stage && !has_constant_border && depth > 0)
          return may_be_negative_zero(stage.definition, depth - 1);
        return true;
      }
      default: return true;
    }
  }

  /// Each row of a window is combined apart, so that the rows' chains of operations can overlap.
  /// `all`, if given, also gets every term.
  Expr unroll(const Expr &reduction, Exprs &point, Exprs *all = nullptr) {
    if (point.size() == reduction->vars.size()) {
      Expr term = run(substitute(reduction->args.back(), reduction->vars, point));
      if (all != nullptr) all->push_back(term);
      return term;
    }
    Exprs terms;
    const ReductionRange range = ranges_of(reduction)[point.size()];
    for (int64_t i = range.start->value.integer; i < range.end->value.integer; i += range.step) {
      point.push_back(integer(i));
      terms.push_back(unroll(reduction, point, all));
      point.pop_back();
    }
    return join(combiner_of(reduction->reduction), terms);
  }

  const Program &program_;
  const Target &target_;
  Ranges ranges_;
};

}  // namespace

Expr unroll_reductions(const Program &program, const Target &target, const Expr &e) {
  return Unroller(program, target).run(e);
}

Expr unroll_onto(const Program &program, const Target &target, const Expr &reduction,
                 const Expr &start) {
  return Unroller(program, target).in_order(reduction, start);
}

}  // namespace sluice
