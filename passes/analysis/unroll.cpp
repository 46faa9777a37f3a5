#include "passes/analysis/unroll.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>

#include "ir/linear.h"
#include "ir/procedures/procedure.h"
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

using Loops = std::shared_ptr<const UnrolledLoops>;

Expr joined(const Loops &loops, std::span<const Expr> terms) {
  Expr all = terms[0];
  for (const Expr &term : terms.subspan(1))
    all = make({.op = combiner_of(loops->reduction),
                .type = term->type,
                .args = {all, term},
                .unrolled = loops});
  return all;
}

/// Each row of a window is combined apart, so that the rows' chains of operations can overlap.
Expr joined_by_rows(const Loops &loops, std::span<const Expr> terms, size_t level = 0) {
  if (level + 1 == loops->loops.size()) return joined(loops, terms);
  const size_t length = terms.size() / static_cast<size_t>(loops->loops[level].count);
  Exprs rows;
  for (size_t first = 0; first < terms.size(); first += length)
    rows.push_back(joined_by_rows(loops, terms.subspan(first, length), level + 1));
  return joined(loops, rows);
}

/// Whether data places a window that is wide enough for a vector to take each of its rows.
bool is_window_at_data(const Expr &reduction) {
  const ReductionRange columns = ranges_of(reduction).back();
  return reduction->vars.size() > 1 && columns.count() >= hvx::least_window_columns &&
         contains(reduction->args.back(), [&](const Expr &e) {
           return is_read(e) && e->args.size() > 1 && contains(e->args.end()[-2], is_read) &&
                  linearize(e->args.back()).factor_of(value_of(columns.var)) == 1;
         });
}

class Unroller {
 public:
  Unroller(const Program &program, const Target &target)
      : program_(program), target_(target), ranges_(program) {}

  Expr run(const Expr &e) {
    // Its statements are written as they stand.
    if (e->op == Op::Procedure) return with_args(e, {run(e->args[0]), e->args[1]});
    if (e->op == Op::Call && target_.selects_vectors &&
        work_of(program_, program_[e->function].body) <= hvx::most_inlined_call_work)
      return run(inline_call(program_, e));
    if (e->op != Op::Reduce || e->reduction == Reduction::Each)
      return map_args(e, [&](const Expr &arg) { return run(arg); });
    return run_reduction(with_constant_ranges(e));
  }

  Expr in_order(const Expr &e, const Expr &start) {
    if (!is_short(e)) return nullptr;
    Exprs terms = terms_at_points(e);
    const Loops loops = loops_of(e, terms, false);
    terms.insert(terms.begin(), start);
    return joined(loops, terms);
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
    if (has_procedure(e) || e->vars[0]->loop.is_contracted) return false;
    const double limit = tuning_of(target_).most_unrolled_terms;
    const bool is_shared =
        target_.is_gpu && !must_keep_order(program_, e) && spans_short_rows(program_, e);
    if (target_.selects_vectors ? is_window_at_data(e) : has_stages_for_each(program_, e))
      return false;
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
    const Exprs terms = terms_at_points(e);
    // A GPU has other threads to run meanwhile.
    const Loops loops = loops_of(e, terms, !target_.is_gpu);
    const Expr unrolled = loops->has_rows ? joined_by_rows(loops, terms) : joined(loops, terms);
    // A sum starts from 0, which changes it only if every term is -0.
    const auto may_be = [&](const Expr &term) { return may_be_negative_zero(term); };
    return needs_zero && std::ranges::all_of(terms, may_be) ? from_zero(loops, unrolled) : unrolled;
  }

  /// At the front, a first product takes it for free.
  static Expr from_zero(const Loops &loops, const Expr &sum) {
    if (sum->unrolled != loops) return joined(loops, Exprs{integer(0, sum->type), sum});
    return with_args(sum, {from_zero(loops, sum->args[0]), sum->args[1]});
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

  /// `point` has the values of the outer variables.
  Exprs terms_at_points(const Expr &reduction, Exprs point = {}) {
    if (point.size() == reduction->vars.size())
      return {run(substitute(reduction->args.back(), reduction->vars, point))};
    Exprs terms;
    const ReductionRange range = ranges_of(reduction)[point.size()];
    point.emplace_back();
    for (int64_t i = range.start->value.integer; i < range.end->value.integer; i += range.step) {
      point.back() = integer(i);
      llvm::append_range(terms, terms_at_points(reduction, point));
    }
    return terms;
  }

  [[nodiscard]] Loops loops_of(const Expr &reduction, const Exprs &terms, bool has_rows) const {
    UnrolledLoops loops{.reduction = reduction->reduction, .has_rows = has_rows};
    for (const ReductionRange &range : ranges_of(reduction))
      loops.loops.push_back(
          {range.var, range.start->value.integer, range.count().value_or(0), range.step});
    for (const Expr &term : terms)
      loops.has_term.push_back(loops.reduction != Reduction::Sum || is_float(term->type) ||
                               !is_integer_value(simplify(program_, term), 0));
    return std::make_shared<UnrolledLoops>(std::move(loops));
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
