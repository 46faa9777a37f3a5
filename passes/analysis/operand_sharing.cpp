#include "passes/analysis/operand_sharing.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "ir/procedures/procedure.h"
#include "passes/analysis/read_patterns.h"
#include "passes/analysis/work.h"
#include "passes/tuning/cpu.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

constexpr int deepest_search = 3;
/// A window's terms must be this cheap for its loads to matter.
constexpr double most_window_work = 8;
constexpr int64_t least_window_side = 7;

/// The reads that a term is made of, looking through the stages that differ at every point.
void find_factors(const Program &program, const Expr &term, const Var &row, const Var &column,
                  int depth, Exprs &factors) {
  if (term->op != Op::Read) {
    for (const Expr &arg : term->args) find_factors(program, arg, row, column, depth, factors);
    return;
  }
  const Array &stage = program[term->array];
  const bool is_open = depth > 0 && stage.is_shapeless() && uses(term, row) && uses(term, column) &&
                       !contains(stage.definition, is_reduce);
  const Expr value =
      is_open ? without_lets(substitute(stage.definition, stage.indices, term->args)) : nullptr;
  if (value) return find_factors(program, value, row, column, depth - 1, factors);
  factors.push_back(term);
}

/// The longest range, and of several the last.
size_t longest_of(const std::vector<ReductionRange> &ranges) {
  size_t longest = 0;
  for (size_t i = 1; i < ranges.size(); i++) {
    if (ranges[i].count().value_or(max_extent) >= ranges[longest].count().value_or(max_extent))
      longest = i;
  }
  return longest;
}

bool is_at_least(const Expr &extent, int64_t least) {
  return as_integer(extent).value_or(max_extent) >= least;
}

}  // namespace

bool uses_only_sum(const Expr &e, const Var &a, const Var &b) {
  if (is_ref(e, a) || is_ref(e, b)) return false;
  const auto holds = [&](const Expr &part) { return uses_only_sum(part, a, b); };
  if (e->type != Type::I32 || (e->op != Op::Add && e->op != Op::Sub))
    return std::ranges::all_of(e->args, holds);
  const Linear sum = linearize(e);
  return sum.factor_of(value_of(a)) == sum.factor_of(value_of(b)) &&
         std::ranges::all_of(sum.terms, [&](const Linear::Term &term) {
           return is_ref(term.atom, a) || is_ref(term.atom, b) || holds(term.atom);
         });
}

std::optional<Contraction> contraction_in(const Program &program, const Expr &reduction,
                                          const std::vector<Var> &point, const Exprs &extents,
                                          Terms terms) {
  const std::vector<ReductionRange> ranges = ranges_of(reduction);
  const auto is_plain = [](const ReductionRange &range) {
    return range.step == 1 && !range.var->loop.mapping.has_value();
  };
  const Expr term = without_lets(reduction->args.back());
  if (point.size() < 2 || !term ||
      !llvm::is_contained({Reduction::Sum, Reduction::Min, Reduction::Max}, reduction->reduction) ||
      must_keep_order(program, reduction) || !std::ranges::all_of(ranges, is_plain) ||
      contains(term, is_reduce) || has_procedure(term) || has_stages_for_each(program, reduction))
    return std::nullopt;
  const size_t split = longest_of(ranges);
  const Var &counter = ranges[split].var;
  const Var &column = point.back();
  if (terms == Terms::InAll ? points_of(reduction) < cpu::least_block_terms
                            : ranges[split].count().value_or(max_extent) < gpu::least_terms)
    return std::nullopt;
  for (size_t axis = point.size() - 1; axis-- > 0;) {
    const Var &row = point[axis];
    Exprs factors;
    find_factors(program, term, row, column, deepest_search, factors);
    const auto any_uses = [&](bool has_row, bool has_column) {
      return std::ranges::any_of(factors, [&](const Expr &e) {
        return uses(e, counter) && uses(e, row) == has_row && uses(e, column) == has_column;
      });
    };
    const auto has_sides = [&](int64_t least) {
      return is_at_least(extents[axis], least) && is_at_least(extents.back(), least);
    };
    if (any_uses(true, false) && any_uses(false, true) && !any_uses(true, true) &&
        has_sides(gpu::least_side))
      return Contraction{axis, split};
    const auto down = std::ranges::find_if(ranges, [&](const ReductionRange &range) {
      const auto slides = [&](const Expr &e) {
        return uses(e, counter) &&
               (uses(e, column) ? uses_only_sum(e, column, counter) && uses(e, row) &&
                                      uses_only_sum(e, row, range.var)
                                : !uses(e, row));
      };
      return range.var != counter && range.count().value_or(max_extent) > 1 &&
             std::ranges::all_of(factors, slides);
    });
    const bool is_large = reduction->guards || points_of(reduction) >= gpu::least_window_terms;
    // The offsets that a block is matched at are few, so a tile must know how few.
    const bool fits = point.size() < 4 || (as_integer(extents[axis]) && as_integer(extents.back()));
    if (axis + 2 == point.size() && fits && reduction->reduction == Reduction::Sum && is_large &&
        any_uses(true, true) && any_uses(false, false) && down != ranges.end() &&
        work_of(program, term) <= most_window_work && has_sides(least_window_side))
      return Contraction{axis, split, static_cast<size_t>(down - ranges.begin())};
  }
  return std::nullopt;
}

}  // namespace sluice
