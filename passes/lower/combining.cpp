#include "passes/lower/combining.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/work.h"

namespace sluice {

Combiner::Part part_for(const Program &program, const Expr &reduction, const Var &result) {
  Ranges ranges(program);
  const Expr &term = reduction->args.back();
  const std::optional<ArrayId> array = result ? result->array : reduction->vars[0]->array;
  Combiner::Part part{.reduction = reduction->reduction,
                      .is_long = is_long_sum(program, reduction)};
  Range range = ranges.of(reduction);
  if (finds_position(part.reduction)) {
    part.best = make_var("best", term->type, Range::of_type(term->type), array);
  } else {
    range = hull(range, Range::of_value(term->type, identity_of(part.reduction, term->type)));
  }
  if (part.reduction == Reduction::Sum && !is_float(term->type)) {
    const Range terms = ranges.of(term);
    const long double points = ranges.most_points(reduction);
    part.is_exact = Range{terms.lo * points, terms.hi * points}.fits(term->type);
  }
  const std::string kind(name_of(part.reduction));
  const std::string name = result                           ? result->name + "_" + kind
                           : kind == "min" || kind == "max" ? kind + "imum"
                                                            : kind;
  part.total = result && range.within(result->range) && !part.is_long
                   ? result
                   : make_var(name, reduction->type, range, array);
  return part;
}

Expr terms_of_siblings(const Exprs &reductions) {
  Exprs terms;
  for (const Expr &reduction : reductions) {
    const Expr &term = reduction->args.back();
    terms.push_back(
        terms.empty() ? term : substitute(term, reduction->vars, values_of(reductions[0]->vars)));
  }
  return with_shared_lets(terms);
}

Expr with_shared_lets(const Exprs &values) {
  Exprs bindings;
  Exprs terms;
  for (Expr term : values) {
    while (term->op == Op::Let) {
      const auto known = std::ranges::find_if(
          bindings, [&](const Expr &each) { return equal(each->args[0], term->args[0]); });
      if (known == bindings.end() || terms.empty()) {
        term = Expr(bindings.emplace_back(term)->args[1]);
      } else {
        term = substitute(term->args[1], term->vars, values_of((*known)->vars));
      }
    }
    terms.push_back(term);
  }
  Expr all = tuple(std::move(terms));
  for (const Expr &binding : llvm::reverse(bindings))
    all = with_args(binding, {binding->args[0], all});
  return all;
}

void declare_totals(const Combiner &combiner, const Expr &first_position, Block &block) {
  for (const Combiner::Part &part : combiner.parts) {
    block.emplace_back(Declare{{.var = part.total, .is_writable = true},
                               part.best ? first_position : part.identity()});
    if (part.best)
      block.emplace_back(Declare{{.var = part.best, .is_writable = true}, part.identity()});
  }
}

void add_terms(const Combiner &combiner, std::span<const Expr> terms, const Expr &position,
               Block &block, const Places &place) {
  for (const auto &[part, term] : llvm::zip(combiner.parts, terms)) {
    const Expr own = place(part.total);
    if (!part.best) {
      block.emplace_back(Assign{own, part.combined(own, term)});
      continue;
    }
    const Expr best = place(part.best);
    const Expr candidate = declare(block, renamed(part.best, "candidate"), term);
    block.emplace_back(
        If{part.wins(candidate, best), {Assign{best, candidate}, Assign{own, position}}});
  }
}

void merge_totals(const Combiner &combiner, const Places &other, Block &block) {
  for (Combiner::Part part : combiner.parts) {
    const auto other_value = [&](const Var &var) {
      return declare(block, renamed(var, "other_" + var->name), other(var));
    };
    const Expr own = value_of(part.total);
    if (!part.best) {
      // There are too few merges to drift.
      part.is_long = false;
      // `&&` and `||` would skip a shuffle in some threads.
      const Expr more = own->type == Type::Bool ? other_value(part.total) : other(part.total);
      block.emplace_back(Assign{own, part.combined(own, more)});
      continue;
    }
    const Expr best = value_of(part.best);
    const Expr candidate = other_value(part.best);
    const Expr position = other_value(part.total);
    const Expr is_earlier_tie =
        make(Op::And, {make(Op::Eq, {candidate, best}), make(Op::Lt, {position, own})});
    block.emplace_back(If{make(Op::Or, {part.wins(candidate, best), is_earlier_tie}),
                          {Assign{best, candidate}, Assign{own, position}}});
  }
}

}  // namespace sluice
