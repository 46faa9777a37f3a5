#include "passes/flatten.h"

#include "passes/value_ranges.h"

namespace sluice {
namespace {

class Flattener {
 public:
  explicit Flattener(const Program &program) : ranges_(program) {}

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
      case Op::Reduce: return reduce(e, block, accumulator_for(e, result));
      case Op::Select:
      case Op::And:
      case Op::Or: return choose(e, block, result);
      default: return map_args(e, [&](const Expr &arg) { return run(arg, block); });
    }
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
    if (result && range.within(result->range)) return result;
    const std::string kind(name_of(e->reduction));
    return make_var(result                           ? result->name + "_" + kind
                    : kind == "min" || kind == "max" ? kind + "imum"
                                                     : kind,
                    e->type, range);
  }

  Expr choose(const Expr &e, Block &block, const Var &result) {
    Exprs args{run(e->args[0], block)};
    If branch{args[0]};
    args.push_back(run(e->args[1], branch.then));
    if (e->op == Op::Select) args.push_back(run(e->args[2], branch.otherwise));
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
    Block body;
    if (finds_position(e->reduction)) {
      const Expr position = declare_mutable(block, result, e->args[0]);
      const Expr best = declare_mutable(block, make_var("best", term->type), identity);
      const Expr flat = run(term, body);
      const Expr candidate = declare(body, make_var("candidate", term->type), flat);
      Expr wins = make(combiner_of(e->reduction), {candidate, best});
      if (is_float(term->type)) {
        wins = make(Op::Or, {wins, make(Op::And, {make(Op::IsNan, {best}),
                                                  make(Op::Not, {make(Op::IsNan, {candidate})})})});
      }
      body.emplace_back(
          If{wins, {Assign{best, candidate}, Assign{position, value_of(e->vars[0])}}});
    } else {
      const bool is_exact = e->reduction == Reduction::Sum && !is_float(e->type) && sum_fits(e);
      const Expr total = declare_mutable(block, result, identity);
      const Expr flat = run(term, body);
      body.emplace_back(Assign{total, make({.op = combiner_of(e->reduction),
                                            .type = e->type,
                                            .args = {total, flat},
                                            .exact = is_exact})});
    }
    const std::vector<ReductionRange> ranges = ranges_of(e);
    for (size_t i = ranges.size(); i-- > 0;) {
      const auto &[var, start, end, step] = ranges[i];
      body = {For{var, integer(start), integer(end),
                  make_exact(Op::Add, {value_of(var), integer(step)}), std::move(body)}};
    }
    block.push_back(std::move(body[0]));
    return value_of(result);
  }

  bool sum_fits(const Expr &e) {
    const Range term = ranges_.of(e->args.back());
    return Range{term.lo * points_of(e), term.hi * points_of(e)}.fits(e->type);
  }

  Ranges ranges_;
};

}  // namespace

Expr flatten(const Program &program, const Expr &e, Block &block) {
  return Flattener(program).run(e, block);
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
  if (value->op != Op::Let) return make({.op = Op::Tuple, .type = Type::Void});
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
