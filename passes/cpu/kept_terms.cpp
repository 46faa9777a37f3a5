#include "passes/cpu/kept_terms.h"

#include "passes/analysis/work.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

/// The Lets at the front of `e`.
Exprs leading_lets(Expr e) {
  Exprs lets;
  for (; e->op == Op::Let; e = e->args[1]) lets.push_back(e);
  return lets;
}

/// The value of `lets[index]`, with those before it written out.
Expr written_out(const Exprs &lets, size_t index) {
  Expr value = lets[index]->args[0];
  while (index-- > 0) value = substitute(value, lets[index]->vars, {lets[index]->args[0]});
  return value;
}

}  // namespace

std::optional<KeptTerm> find_kept_term(const Program &program, const Group &group,
                                       const Expr &totals, const Expr &value) {
  constexpr size_t most_lets = 8;
  const StepAxis &column = *group.output().axis(StepAxis::Role::Column);
  Exprs repeats = leading_lets(value);
  repeats.resize(std::min(repeats.size(), most_lets));
  Exprs reductions = reductions_in(totals);
  // A shared loop has the terms of its later reductions under other names.
  for (const Expr &each : leading_lets(totals)) {
    if (each->vars[0]->shares_loop) std::erase(reductions, each->args[0]);
  }
  std::optional<KeptTerm> best;
  double most_work = least_kept_work;
  for (const Expr &reduction : reductions) {
    const ReductionRange range = ranges_of(reduction)[0];
    if (reduction->vars.size() > 1 || range.step != 1 || !is_integer_value(range.start, 0) ||
        !equal(range.end, group.nest.domain[column.along]))
      continue;
    const Exprs terms = leading_lets(reduction->args.back());
    for (size_t i = 0; i < std::min(terms.size(), most_lets); i++) {
      const Expr term = substitute(written_out(terms, i), {range.var}, {value_of(column.var)});
      const double work = work_of(program, term);
      for (size_t j = 0; j < repeats.size(); j++) {
        if (work <= most_work || !equal(term, written_out(repeats, j))) continue;
        best = {terms[i]->vars[0], range.var, repeats[j]->vars[0]};
        most_work = work;
      }
    }
  }
  return best;
}

void store_terms(const KeptTerm &kept, const Var &row, const Expr &fits, Block &totals) {
  const auto is_term = [&](const Statement &statement) {
    const auto *declaration = std::get_if<Declare>(&statement);
    return declaration != nullptr && declaration->what.var == kept.term;
  };
  const Assign keep{element(row, {value_of(kept.position)}), value_of(kept.term)};
  for (Statement &statement : totals) {
    if (auto *branch = std::get_if<If>(&statement)) store_terms(kept, row, fits, branch->then);
    auto *loop = std::get_if<For>(&statement);
    if (loop == nullptr) continue;
    if (std::ranges::none_of(loop->body, is_term)) {
      store_terms(kept, row, fits, loop->body);
    } else if (loop->hint != For::Hint::Vectorize) {
      loop->body.emplace_back(If{fits, {keep}});
    } else {
      // A test inside the loop would become a masked store, which is slow.
      For keeping = *loop;
      keeping.body.emplace_back(keep);
      statement = If{fits, {std::move(keeping)}, {*loop}};
    }
  }
}

Expr with_kept_term(const KeptTerm &kept, const Expr &element, const Expr &value) {
  if (value->vars[0] == kept.repeat) return with_args(value, {element, value->args[1]});
  return with_args(value, {value->args[0], with_kept_term(kept, element, value->args[1])});
}

}  // namespace sluice::cpu
