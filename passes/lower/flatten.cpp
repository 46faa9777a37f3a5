#include "passes/lower/flatten.h"

#include "ir/value_ranges.h"
#include "passes/lower/long_sums.h"

namespace sluice {
namespace {

/// Whether a chain of `?:` would need more levels of `else` than are readable.
bool nests_deeply(const Expr &chain) {
  constexpr int most_levels = 8;
  Expr rest = chain;
  for (int level = 0; level < most_levels; level++) {
    if (rest->op != Op::Select) return false;
    rest = under_lets(rest->args[2]);
  }
  return chain->type != Type::Void &&
         contains(rest, [](const Expr &e) { return e->op == Op::Let || e->op == Op::Reduce; });
}

class Flattener {
 public:
  Flattener(const Program &program, const ReductionLowering &lowering)
      : program_(program), ranges_(program), lowering_(lowering) {}

  /// If `result` is given and `e` needs a variable, that is the one.
  Expr run(const Expr &e, Block &block, const Var &result = nullptr) {
    switch (e->op) {
      case Op::Let: {
        const Var &var = e->vars[0];
        if (!var->comment.empty()) block.emplace_back(Remark{var->comment});
        if (const Expr value = run(e->args[0], block, var); !is_ref(value, var))
          declare(block, var, value);
        return run(e->args[1], block, result);
      }
      case Op::Reduce:
        if (Expr value = lowering_ ? lowering_(e, block) : nullptr) return value;
        return e->reduction == Reduction::Each ? visit_points(e, block)
                                               : reduce(e, block, accumulator_for(e, result));
      case Op::Store:
      case Op::Scatter:
        block.emplace_back(Evaluate{map_args(e, [&](const Expr &arg) { return run(arg, block); })});
        return tuple({});
      case Op::Select:
      case Op::And:
      case Op::Or: return choose(e, block, result);
      default: return map_args(e, [&](const Expr &arg) { return run(arg, block); });
    }
  }

  void add_loops(std::span<const ReductionRange> ranges, Block body, Block &block,
                 For::Hint hint = For::Hint::None) {
    if (ranges.empty()) return void(std::ranges::move(body, std::back_inserter(block)));
    const ReductionRange &range = ranges[0];
    For loop{range.var, run(range.start, block), named(range.var->name + "_end", range.end, block)};
    loop.next = next_value(range.var, loop.end, range.step);
    loop.hint = hint;
    add_loops(ranges.subspan(1), std::move(body), loop.body, hint);
    block.emplace_back(std::move(loop));
  }

 private:
  static Expr declare_mutable(Block &block, const Var &var, const Expr &value) {
    block.emplace_back(Declare{{.var = var, .is_writable = true}, value});
    return value_of(var);
  }

  /// A variable whose range holds every partial result.
  Var accumulator_for(const Expr &e, const Var &result) {
    Range range = ranges_.of(e);
    if (!finds_position(e->reduction))
      range = hull(range, Range::of_value(e->type, identity_of(e->reduction, e->type)));
    if (result && range.within(result->range) && !is_long_sum(program_, e)) return result;
    const std::string kind(name_of(e->reduction));
    return make_var(result                           ? result->name + "_" + kind
                    : kind == "min" || kind == "max" ? kind + "imum"
                                                     : kind,
                    e->type, range);
  }

  /// Tries one case after another, until one is taken.
  Expr choose_in_turn(Expr e, Block &block, const Var &result) {
    const auto starts_as_zero = [&](const Var &var) {
      return declare_mutable(block, var, integer(0, var->type));
    };
    Expr chosen = starts_as_zero(result ? result : ranges_.variable_for("chosen", e));
    const Expr is_chosen = starts_as_zero(make_var("is_chosen", Type::Bool));
    while (e) {
      If open{make(Op::Not, {is_chosen})};
      const auto assign = [&](const Expr &target, const Expr &value, Block &to) {
        const Expr flat = run(value, to);
        to.emplace_back(Assign{target, flat});
      };
      if (e->op == Op::Let) {
        assign(starts_as_zero(e->vars[0]), e->args[0], open.then);
        e = Expr(e->args[1]);
      } else if (e->op == Op::Select) {
        If taken{run(e->args[0], open.then)};
        assign(chosen, e->args[1], taken.then);
        assign(is_chosen, integer(1, Type::Bool), taken.then);
        open.then.emplace_back(std::move(taken));
        e = Expr(e->args[2]);
      } else {
        assign(chosen, std::exchange(e, nullptr), open.then);
      }
      block.emplace_back(std::move(open));
    }
    return chosen;
  }

  Expr choose(const Expr &e, Block &block, const Var &result) {
    if (nests_deeply(e)) return choose_in_turn(e, block, result);
    Exprs args{run(e->args[0], block)};
    If branch{args[0]};
    args.push_back(run(e->args[1], branch.then));
    if (e->op == Op::Select) args.push_back(run(e->args[2], branch.otherwise));
    if (e->type == Type::Void) {
      block.emplace_back(std::move(branch));
      return tuple({});
    }
    if (branch.then.empty() && branch.otherwise.empty()) return with_args(e, std::move(args));

    // The second arm is the starting value, unless it too needs statements.
    const Var var = result ? result : ranges_.variable_for("chosen", e);
    const Expr otherwise =
        e->op == Op::Select ? args[2] : integer(e->op == Op::Or ? 1 : 0, Type::Bool);
    const bool starts_as_otherwise = branch.otherwise.empty() && otherwise->args.empty();
    Expr chosen = declare_mutable(block, var, starts_as_otherwise ? otherwise : nullptr);
    branch.then.emplace_back(Assign{chosen, args[1]});
    if (!starts_as_otherwise) branch.otherwise.emplace_back(Assign{chosen, otherwise});
    if (e->op == Op::Or) branch.condition = make(Op::Not, {args[0]});
    block.emplace_back(std::move(branch));
    return chosen;
  }

  Expr reduce(const Expr &e, Block &block, const Var &result) {
    const Expr &term = e->args.back();
    const Expr identity = constant(term->type, identity_of(e->reduction, term->type));
    std::vector<ReductionRange> ranges = ranges_of(e);
    Block body;
    if (finds_position(e->reduction)) {
      ranges[0].start = named(ranges[0].var->name + "_start", ranges[0].start, block);
      const Expr position = declare_mutable(block, result, ranges[0].start);
      const Expr best = declare_mutable(block, make_var("best", term->type), identity);
      const Expr flat = run(term, body);
      const Expr candidate = declare(body, make_var("candidate", term->type), flat);
      body.emplace_back(If{beats(e->reduction, candidate, best),
                           {Assign{best, candidate}, Assign{position, value_of(e->vars[0])}}});
    } else if (is_long_sum(program_, e)) {
      const Expr total = declare_mutable(block, result, identity);
      const Chunks split = in_chunks(e, most_chunk_terms);
      ranges = split.chunks;
      const Expr flat = split.within.empty()
                            ? run(term, body)
                            : reduce_plainly(sluice::reduce(Reduction::Sum, split.within, term),
                                             body, make_var("part", term->type));
      body.emplace_back(Assign{total, accumulate(total, flat)});
    } else {
      return reduce_plainly(e, block, result);
    }
    add_loops(ranges, std::move(body), block);
    return value_of(result);
  }

  Expr reduce_plainly(const Expr &e, Block &block, const Var &result) {
    const bool is_exact = e->reduction == Reduction::Sum && !is_float(e->type) && sum_fits(e);
    Expr total =
        declare_mutable(block, result, constant(e->type, identity_of(e->reduction, e->type)));
    Block body;
    const Expr term = run(e->args.back(), body);
    body.emplace_back(Assign{total, make({.op = combiner_of(e->reduction),
                                          .type = e->type,
                                          .args = {total, term},
                                          .exact = is_exact})});
    add_loops(ranges_of(e), std::move(body), block);
    return total;
  }

  Expr visit_points(const Expr &e, Block &block) {
    Block body;
    run(e->args.back(), body);
    add_loops(ranges_of(e), std::move(body), block, For::Hint::InOrder);
    return tuple({});
  }

  /// `e`, in a variable if it is too costly to repeat.
  Expr named(const std::string &name, const Expr &e, Block &block) {
    const Expr flat = run(e, block);
    const bool is_costly = contains(flat, [](const Expr &node) {
      return !node->args.empty() && !is_scalar_operation(node->op);
    });
    return is_costly ? declare(block, ranges_.variable_for(name, e), flat) : flat;
  }

  bool sum_fits(const Expr &e) {
    const Range term = ranges_.of(e->args.back());
    return Range{term.lo * ranges_.most_points(e), term.hi * ranges_.most_points(e)}.fits(e->type);
  }

  const Program &program_;
  Ranges ranges_;
  const ReductionLowering &lowering_;
};

}  // namespace

Expr flatten(const Program &program, const Expr &e, Block &block,
             const ReductionLowering &lowering) {
  return Flattener(program, lowering).run(e, block);
}

Block in_loops(const Program &program, std::span<const ReductionRange> ranges, Block body) {
  Block block;
  const ReductionLowering none;
  Flattener(program, none).add_loops(ranges, std::move(body), block);
  return block;
}

Expr beats(Reduction reduction, const Expr &candidate, const Expr &best) {
  Expr wins = make(combiner_of(reduction), {candidate, best});
  if (!is_float(best->type)) return wins;
  return make(Op::Or, {wins, make(Op::And, {make(Op::IsNan, {best}),
                                            make(Op::Not, {make(Op::IsNan, {candidate})})})});
}

bool Invariants::include(const Expr &e) const {
  std::set<Var> own;
  return !contains(e, [&](const Expr &node) {
    if (node->op == Op::Let || node->op == Op::Reduce)
      own.insert(node->vars.begin(), node->vars.end());
    return node->op == Op::Variable && !node->vars[0]->is_entry && !vars_.contains(node->vars[0]) &&
           !own.contains(node->vars[0]);
  });
}

Expr Invariants::take_lets(Expr &value) {
  if (value->op != Op::Let) return tuple({});
  const Expr outer = value;
  const bool is_taken = include(outer->args[0]);
  if (is_taken) add(outer->vars[0]);
  value = outer->args[1];
  Expr taken = take_lets(value);
  if (is_taken) return let(outer->vars[0], outer->args[0], taken);
  value = with_args(outer, {outer->args[0], value});
  return taken;
}

}  // namespace sluice
