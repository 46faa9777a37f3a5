#include "passes/roll/roll_loops.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/roll/changes.h"

namespace sluice {
namespace {

/// Fewer are clearer in one line, unless each needs variables of its own.
constexpr size_t least_terms = 5;
constexpr size_t least_terms_with_locals = 3;
constexpr size_t least_sparse_terms = 8;

struct Chain {
  /// What the terms are combined with, or null for the identity.
  Expr start;
  /// One for each point. Those that are 0 are null.
  Exprs terms;
};

void add_operands(const Expr &e, const UnrolledLoops &loops, bool is_subtracted, Exprs &found) {
  if (e->unrolled.get() != &loops) return found.push_back(is_subtracted ? make(Op::Neg, {e}) : e);
  add_operands(e->args[0], loops, is_subtracted, found);
  add_operands(e->args[1], loops, is_subtracted != (e->op == Op::Sub), found);
}

/// It has no terms if simplification has joined or dropped any.
Chain chain_of(const Expr &e) {
  const UnrolledLoops &loops = *e->unrolled;
  Exprs operands;
  add_operands(e, loops, false, operands);
  const auto more = std::ssize(operands) - std::ranges::count(loops.has_term, true);
  if (more != 0 && more != 1) return {};
  Chain chain{more == 1 ? operands[0] : nullptr};
  auto next = operands.begin() + more;
  for (const bool has_term : loops.has_term) chain.terms.push_back(has_term ? *next++ : nullptr);
  return chain;
}

/// Whether the counters are anywhere but at the one point that has no term.
Expr has_term(const CountedLoops &loops, const Chain &chain) {
  int64_t point = std::ranges::find(chain.terms, nullptr) - chain.terms.begin();
  Exprs tests;
  for (const auto &[counter, start, count, step] : llvm::reverse(loops)) {
    tests.insert(tests.begin(),
                 make(Op::Ne, {value_of(counter), integer(start + point % count * step)}));
    point /= count;
  }
  return join(Op::Or, tests);
}

std::string noun_for(Reduction reduction) {
  const std::string kind(name_of(reduction));
  return kind == "min" || kind == "max" ? kind + "imum" : kind == "prod" ? "product" : kind;
}

class Roller {
 public:
  Roller(Surroundings place, std::set<std::string> counters)
      : place_(std::move(place)), ranges_(place_.program), counters_(std::move(counters)) {}

  /// `used` has the block's variables that are used after it.
  void run(Block &block, std::set<Var> used = {}) {
    const std::set<Var> used_before = variables_in(block);
    // Each statement with its loops, and the constant that it declares, if any.
    std::vector<std::pair<Block, Var>> parts;
    for (Statement &statement : std::exchange(block, {})) {
      auto &[part, constant] = parts.emplace_back();
      const auto *declaration = std::get_if<Declare>(&statement);
      if (declaration != nullptr && declaration->value && !declaration->what.is_writable &&
          !declaration->what.is_pointer)
        place_.values[constant = declaration->what.var] = declaration->value;
      roll_statement(statement, part, constant);
      if (const Changes changes({statement}); !changes.empty())
        std::erase_if(place_.values,
                      [&](const auto &known) { return changes.affect(known.second); });
      if (!constant || !is_ref(declaration->value, constant)) part.push_back(std::move(statement));
    }
    // A variable that only a loop's terms used has moved into the loop, and its comment with it.
    for (size_t i = parts.size(); i-- > 0;) {
      auto &[part, constant] = parts[i];
      if (constant && used_before.contains(constant) && !used.contains(constant)) {
        part.clear();
        if (!constant->comment.empty() && i > 0 &&
            std::holds_alternative<Remark>(parts[i - 1].first[0]))
          parts[i - 1].first.clear();
      }
      used.merge(variables_in(part));
    }
    for (auto &[part, constant] : parts) std::ranges::move(part, std::back_inserter(block));
  }

  /// New counters, named as in the source unless the terms have other uses for those names.
  [[nodiscard]] CountedLoops counters_for(const Expr &e) const {
    std::set<std::string> taken = counters_;
    std::set<Var> seen;
    const std::function<void(const Expr &)> take = [&](const Expr &node) {
      if (node->op != Op::Variable || !seen.insert(node->vars[0]).second) return;
      taken.insert(node->vars[0]->name);
      if (const auto known = place_.values.find(node->vars[0]); known != place_.values.end())
        for_each_node(known->second, take);
    };
    for_each_node(e, take);
    CountedLoops loops = e->unrolled->loops;
    for (auto &[counter, start, count, step] : loops) {
      Variable own = *make_counter(counter->name, start, start + (count - 1) * step);
      while (!taken.insert(own.name).second)
        own.name = counter->name.size() == 1 ? own.name + counter->name : "inner_" + own.name;
      own.array = counter->array;
      own.loop.mapping = Mapping::Unrolled;
      counter = std::make_shared<Variable>(std::move(own));
    }
    return loops;
  }

 private:
  void roll_statement(Statement &statement, Block &before, const Var &constant) {
    if (auto *declaration = std::get_if<Declare>(&statement)) {
      if (declaration->value)
        declaration->value = roll_within(declaration->value, before, constant);
    } else if (auto *assign = std::get_if<Assign>(&statement)) {
      assign->value = roll_within(assign->value, before);
    } else if (auto *evaluate = std::get_if<Evaluate>(&statement)) {
      evaluate->call = roll_within(evaluate->call, before);
    } else if (auto *result = std::get_if<Return>(&statement)) {
      result->value = roll_within(result->value, before);
    } else if (auto *branch = std::get_if<If>(&statement)) {
      if (branch->condition) branch->condition = roll_within(branch->condition, before);
      Roller(place_, counters_).run(branch->then);
      Roller(place_, counters_).run(branch->otherwise);
    } else if (auto *loop = std::get_if<For>(&statement)) {
      Roller inner(place_, counters_);
      inner.place_.values.clear();
      inner.counters_.insert(loop->var->name);
      inner.run(loop->body);
    }
  }

  /// Only what is computed whenever `e` is. `result` is the variable that takes `e`, if any.
  Expr roll_within(const Expr &e, Block &block, const Var &result = nullptr,
                   const UnrolledLoops *within = nullptr) {
    if (e->unrolled && e->unrolled.get() != within) {
      if (Expr total = roll(e, block, result)) return total;
    }
    const bool chooses = !e->unrolled && is_choice(e->op);
    Exprs args = e->args;
    for (size_t i = 0; i < args.size() && (i == 0 || !chooses); i++)
      args[i] = roll_within(args[i], block, nullptr, e->unrolled.get());
    return with_args(e, std::move(args));
  }

  /// For a total that needs no start, and takes `operand` first. A compiler drops an addition of
  /// -0, but not one of +0, unless it can fuse that with a product.
  [[nodiscard]] Expr identity_for(const Expr &e, const Expr &operand) const {
    const Reduction reduction = e->unrolled->reduction;
    const bool is_free = operand->op == Op::Mul && !operand->is_rounded;
    if (reduction == Reduction::Sum && is_float(e->type) && place_.spares_additions && !is_free)
      return constant(e->type, {.real = -0.0});
    return constant(e->type, identity_of(reduction, e->type));
  }

  /// Declares the total, with the range that it has along the way. Also says whether it never
  /// wraps.
  std::pair<Expr, bool> declare_total(const Expr &e, const Chain &chain, const Expr &term,
                                      bool has_locals, const Var &result, Block &block) {
    const Reduction reduction = e->unrolled->reduction;
    const bool is_extremum = reduction == Reduction::Min || reduction == Reduction::Max;
    Expr start =
        chain.start
            ? chain.start
            : identity_for(e, e->unrolled->has_rows && e->unrolled->loops.size() > 1 ? e : term);
    Range range = Range::of_type(e->type);
    bool is_exact = false;
    if (is_extremum) {
      range = ranges_.of(chain.terms[0]);
      for (const Expr &each : chain.terms) range = hull(range, ranges_.of(each));
      const bool is_identity = equal(start, constant(e->type, identity_of(reduction, e->type)));
      // A float's identity is NaN, which costs an operation. One term more costs none.
      if (is_identity && is_float(e->type) && !has_locals) start = chain.terms[0];
      if (is_identity && is_integer(e->type))
        start = integer(static_cast<Int128>(reduction == Reduction::Min ? range.hi : range.lo),
                        e->type);
      range = hull(range, ranges_.of(start));
    } else if (reduction == Reduction::Sum && is_integer(e->type)) {
      Range so_far = ranges_.of(start);
      Range all = so_far;
      for (const Expr &each : chain.terms) {
        const Range own = each ? ranges_.of(each) : Range();
        all = hull(all, so_far = {so_far.lo + own.lo, so_far.hi + own.hi});
      }
      is_exact = all.fits(e->type);
      if (is_exact) range = all;
    }
    const std::string noun = noun_for(reduction);
    const bool is_known_alike = is_float(e->type) && !is_extremum;
    const Var total = result && (range.within(result->range) || is_known_alike)
                          ? result
                          : make_var(result ? result->name + "_" + noun : noun, e->type, range,
                                     e->unrolled->loops[0].counter->array);
    block.emplace_back(Declare{{.var = total, .is_writable = true}, start});
    return {value_of(total), is_exact};
  }

  /// Returns the total, or null if the terms are better left as they are.
  Expr roll(const Expr &e, Block &block, const Var &result) {
    const Chain chain = chain_of(e);
    const auto missing = static_cast<size_t>(std::ranges::count(chain.terms, nullptr));
    const size_t count = chain.terms.size() - missing;
    // A sparse kernel, such as Sobel's, is clearer without its zeros.
    if (count < least_terms_with_locals || (missing > 0 && count < least_sparse_terms))
      return nullptr;
    const CountedLoops loops = counters_for(e);
    Generaliser generaliser(place_, loops);
    const Expr term =
        missing > 1 ? generaliser.run_with_zeros(chain.terms) : generaliser.run(chain.terms);
    Block body = generaliser.locals();
    if (!term || (count < least_terms && body.empty() && !has_many_terms(term))) return nullptr;

    const auto [total, is_exact] = declare_total(e, chain, term, !body.empty(), result, block);
    const Reduction reduction = e->unrolled->reduction;
    const auto combined = [&, exact = is_exact](const Expr &into, const Expr &more) {
      return Assign{into, make({.op = combiner_of(reduction),
                                .type = e->type,
                                .args = {into, more},
                                .exact = exact})};
    };
    // Floats keep their order, so that a value that is computed twice has the same bits. A C
    // compiler reorders a sum of integers by itself.
    const bool is_extremum = reduction == Reduction::Min || reduction == Reduction::Max;
    const bool has_rows =
        e->unrolled->has_rows && (is_extremum ? is_integer(e->type) : is_float(e->type));
    const Expr row_start =
        is_extremum ? std::get<Declare>(block.back()).value : identity_for(e, term);
    Exprs totals{total};
    for (size_t level = 1; level < loops.size(); level++) {
      const Var &whole = total->vars[0];
      const std::string part = level + 1 == loops.size() ? "row_" : "plane_";
      totals.push_back(has_rows
                           ? value_of(make_var(part + whole->name, e->type,
                                               is_extremum ? whole->range : Range::of_type(e->type),
                                               whole->array))
                           : total);
    }
    body.emplace_back(combined(totals.back(), term));
    Roller inner(place_, counters_);
    for (const UnrolledLoops::Loop &loop : loops) inner.counters_.insert(loop.counter->name);
    inner.run(body);
    if (missing > 0)
      body = {If{
          missing > 1 ? make(Op::Ne, {term->args[0], integer(0, e->type)}) : has_term(loops, chain),
          std::move(body)}};
    for (size_t level = loops.size(); level-- > 0;) {
      const auto &[counter, start, points, step] = loops[level];
      const Expr end = integer(start + (points - 1) * step + 1);
      body = {For{counter, integer(start), end, next_value(counter, end, step), std::move(body),
                  For::Hint::Unroll}};
      if (level == 0 || !has_rows) continue;
      body.insert(body.begin(),
                  Declare{{.var = totals[level]->vars[0], .is_writable = true}, row_start});
      body.emplace_back(combined(totals[level - 1], totals[level]));
    }
    llvm::append_range(block, body);
    return total;
  }

  Surroundings place_;
  Ranges ranges_;
  /// The names of the loops around.
  std::set<std::string> counters_;
};

}  // namespace

Expr as_reduction(const Program &program, const Expr &e) {
  const Chain chain = chain_of(e);
  if (chain.start || chain.terms.size() < least_terms || llvm::is_contained(chain.terms, nullptr))
    return nullptr;
  const Surroundings place{program};
  const CountedLoops loops = Roller(place, {}).counters_for(e);
  const Expr term = Generaliser(place, loops).run(chain.terms);
  std::vector<ReductionRange> ranges;
  for (const auto &[counter, start, count, step] : loops)
    ranges.push_back({counter, integer(start), integer(start + (count - 1) * step + 1), step});
  return term ? reduce(e->unrolled->reduction, ranges, term) : nullptr;
}

bool has_many_terms(const Expr &e) {
  return contains(e, [](const Expr &node) {
    return node->unrolled && node->unrolled->has_term.size() >= least_terms;
  });
}

void roll_loops(Block &block, const Surroundings &place, const Expr &later) {
  bool has_any = false;
  visit_nodes(block, [&](const Expr &e) { has_any = has_any || e->unrolled; });
  if (has_any)
    Roller(place, {}).run(block, later ? variables_in({Evaluate{later}}) : std::set<Var>());
}

}  // namespace sluice
