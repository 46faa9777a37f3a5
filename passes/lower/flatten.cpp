#include "passes/lower/flatten.h"

#include <llvm/ADT/STLExtras.h>
#include "ir/procedures/procedure.h"
#include "ir/value_ranges.h"
#include "passes/lower/combining.h"
#include "passes/lower/long_sums.h"
#include "passes/roll/changes.h"
#include "passes/roll/roll_loops.h"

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

/// The pointers that an earlier call of the procedure with these arguments was given, if any.
Exprs results_of_call(const Node &call, const Block &block) {
  const Exprs &values = call.args[0]->args;
  for (const Statement &statement : llvm::reverse(block)) {
    const auto *earlier = std::get_if<Evaluate>(&statement);
    if (earlier == nullptr || earlier->call->op != Op::Procedure) {
      if (Changes({statement}).affect(call.args[0])) break;
      continue;
    }
    const Exprs &given = earlier->call->args[0]->args;
    if (earlier->call->function == call.function &&
        std::equal(values.begin(), values.end(), given.begin(),
                   [](const Expr &a, const Expr &b) { return equal(a, b); }))
      return {given.begin() + std::ssize(values), given.end()};
  }
  return {};
}

/// The condition of `if (condition) break;`, or null.
Expr exit_test(const Statement &statement) {
  const auto *test = std::get_if<If>(&statement);
  const bool only_leaves = test != nullptr && test->otherwise.empty() && test->then.size() == 1 &&
                           std::holds_alternative<Leave>(test->then[0]);
  return only_leaves ? test->condition : nullptr;
}

/// A test at either end of `body` becomes the loop's own.
Repeat repeated(Block body) {
  if (const Expr test = body.empty() ? nullptr : exit_test(body.front()))
    return {{body.begin() + 1, body.end()}, negation_of(test), true};
  const Expr test = body.empty() ? nullptr : exit_test(body.back());
  const auto is_needed = [&](const Statement &statement) {
    const auto *declaration = std::get_if<Declare>(&statement);
    return declaration != nullptr && uses(test, declaration->what.var);
  };
  if (!test || std::ranges::any_of(body, is_needed))
    return {std::move(body), integer(1, Type::Bool), true};
  body.pop_back();
  return {std::move(body), negation_of(test)};
}

class Flattener {
 public:
  Flattener(const Program &program, const ReductionLowering &lowering)
      : program_(program), ranges_(program), lowering_(lowering) {}

  /// If `result` is given and `e` needs a variable, that is the one.
  Expr run(const Expr &e, Block &block, const Var &result = nullptr) {
    switch (e->op) {
      case Op::Let: {
        if (e->args[1]->op == Op::Let && e->args[1]->vars[0]->shares_loop &&
            can_share(e, e->args[1]))
          return run(reduce_siblings(e, block), block, result);
        const Var &var = e->vars[0];
        if (!var->comment.empty()) block.emplace_back(Remark{var->comment});
        if (const Expr value = run(e->args[0], block, var); !is_ref(value, var))
          declare(block, var, value);
        return run(e->args[1], block, result);
      }
      case Op::Reduce:
        return e->reduction == Reduction::Each ? visit_points(e, block)
                                               : reduce({e}, {result}, block)[0];
      case Op::Tuple: return choose_together(e, block);
      case Op::Procedure: return call(e, block);
      case Op::Get: return place_of(e, block);
      case Op::Local:
      case Op::Loop:
      case Op::Sequence:
      case Op::Set:
      case Op::Break:
      case Op::Return: add_statement(e, block); return tuple({});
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
    const bool is_unrolled = range.var->loop.mapping == Mapping::Unrolled && range.count();
    loop.hint = is_unrolled ? For::Hint::Unroll : hint;
    add_loops(ranges.subspan(1), std::move(body), loop.body, hint);
    block.emplace_back(std::move(loop));
  }

 private:
  static Expr declare_mutable(Block &block, const Var &var, const Expr &value) {
    block.emplace_back(Declare{{.var = var, .is_writable = true}, value});
    return value_of(var);
  }

  /// Its body stays as it is, until it becomes a subroutine. Several results come back by pointer.
  Expr call(const Expr &e, Block &block) {
    Node own = *e;
    own.args[0] = run(e->args[0], block);
    const ProcedureHead &head = head_of(program_, e);
    if (head.results.size() == 1) return make(std::move(own));
    Exprs results = results_of_call(own, block);
    if (results.empty()) {
      for (const Var &result : head.results) {
        const Expr place =
            declare_mutable(block, renamed(result, head.name + "_" + result->name), nullptr);
        results.push_back(make({.op = Op::PointerTo, .type = Type::Pointer, .args = {place}}));
      }
      own.type = Type::Void;
      Exprs values = own.args[0]->args;
      llvm::append_range(values, results);
      own.args[0] = tuple(std::move(values));
      block.emplace_back(Evaluate{make(std::move(own))});
    }
    return results[static_cast<size_t>(e->value.integer)]->args[0];
  }

  Expr place_of(const Expr &access, Block &block) {
    const Exprs indices = run(tuple(indices_of(access)), block)->args;
    return indices.empty() ? access->args[0] : element(access->args[0]->vars[0], indices);
  }

  void add_statement(const Expr &e, Block &block) {
    if (e->op == Op::Sequence) {
      for (const Expr &statement : e->args) run(statement, block);
    } else if (e->op == Op::Local) {
      const Var &var = e->vars[0];
      if (!var->comment.empty()) block.emplace_back(Remark{var->comment});
      const Exprs head = run(e->args[0], block)->args;
      Expr initial = head[0];
      for (size_t axis = 0; axis < head[1]->args.size(); axis++) initial = tuple({initial});
      block.emplace_back(
          Declare{{.var = var, .dimensions = head[1]->args, .is_writable = true}, initial});
      run(e->args[1], block);
    } else if (e->op == Op::Loop) {
      Block body;
      run(e->args[1], body);
      if (e->vars.empty()) return void(block.emplace_back(repeated(std::move(body))));
      add_loops(std::array{range_of_loop(e)}, std::move(body), block);
    } else if (e->op == Op::Set) {
      const Expr value = run(e->args[1], block);
      const Expr target = place_of(e, block);
      block.emplace_back(Assign{target, value});
    } else if (e->op == Op::Return) {
      const Exprs values = run(tuple(e->args), block)->args;
      block.emplace_back(Return{values.size() == 1 ? values[0] : tuple(values)});
    } else {
      block.emplace_back(Leave{});
    }
  }

  /// The parts of a Tuple that have the same guard share one branch, and so what they compute
  /// there.
  Expr choose_together(const Expr &e, Block &block) {
    Exprs parts = e->args;
    const auto has_lets = [](const Expr &part) {
      return part->op == Op::Select && part->type != Type::Void && part->args[1]->op == Op::Let;
    };
    const auto first = std::ranges::find_if(e->args, has_lets);
    const auto is_alike = [&](const Expr &part) {
      return has_lets(part) && equal(part->args[0], (*first)->args[0]);
    };
    if (std::ranges::count_if(parts, is_alike) > 1) {
      If branch{run((*first)->args[0], block)};
      Exprs targets;
      std::array<Exprs, 2> arms;
      for (Expr &part : parts) {
        if (!is_alike(part)) continue;
        arms[0].push_back(part->args[1]);
        arms[1].push_back(part->args[2]);
        part = targets.emplace_back(
            declare_mutable(block, ranges_.variable_for("chosen", part), nullptr));
      }
      for (const auto &[values, arm] :
           llvm::zip(arms, std::array{&branch.then, &branch.otherwise})) {
        const Expr flat = run(with_shared_lets(values), *arm);
        for (const auto &[target, value] : llvm::zip(targets, flat->args))
          arm->emplace_back(Assign{target, value});
      }
      block.emplace_back(std::move(branch));
    }
    for (Expr &part : parts) part = run(part, block);
    return with_args(e, std::move(parts));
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
    if (branch.then.empty() && branch.otherwise.empty() &&
        (e->unrolled || std::ranges::none_of(llvm::drop_begin(args), has_many_terms)))
      return with_args(e, std::move(args));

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

  /// Folding may since have changed the ranges of the two Lets' reductions, or one into another.
  static bool can_share(const Expr &first, const Expr &next) {
    return is_reduce(first->args[0]) && is_reduce(next->args[0]) &&
           !uses(next->args[0], first->vars[0]) &&
           are_alike(ranges_of(first->args[0]), ranges_of(next->args[0]));
  }

  /// Declares the Lets at the front of `e` that share a loop. Returns what follows them.
  Expr reduce_siblings(Expr e, Block &block) {
    Exprs lets{e};
    for (e = Expr(e->args[1]);
         e->op == Op::Let && e->vars[0]->shares_loop &&
         std::ranges::all_of(lets, [&](const Expr &each) { return can_share(each, e); });
         e = Expr(e->args[1]))
      lets.push_back(e);
    Exprs siblings;
    std::vector<Var> vars;
    for (const Expr &each : lets) {
      siblings.push_back(each->args[0]);
      if (const Comment &comment = vars.emplace_back(each->vars[0])->comment; !comment.empty())
        block.emplace_back(Remark{comment});
    }
    const Exprs values = reduce(siblings, vars, block);
    for (const auto &[var, value] : llvm::zip(vars, values)) {
      if (!is_ref(value, var)) declare(block, var, value);
    }
    return e;
  }

  /// `results` may be null.
  Exprs reduce(const Exprs &siblings, const std::vector<Var> &results, Block &block) {
    if (Exprs values = lowering_ ? lowering_(siblings, block) : Exprs(); !values.empty())
      return values;
    Combiner totals;
    Exprs values;
    for (const auto &[e, result] : llvm::zip(siblings, results))
      values.push_back(value_of(totals.parts.emplace_back(part_for(program_, e, result)).total));
    Chunks split{.within = ranges_of(siblings[0])};
    if (std::ranges::any_of(totals.parts, &Combiner::Part::is_long))
      split = in_chunks(siblings[0], most_chunk_terms);
    if (split.within.empty()) std::swap(split.within, split.chunks);
    const Expr position = value_of(siblings[0]->vars[0]);
    ReductionRange &first = split.chunks.empty() ? split.within[0] : split.chunks[0];
    if (std::ranges::any_of(totals.parts,
                            [](const Combiner::Part &part) { return part.best != nullptr; }))
      first.start = named(first.var->name + "_start", first.start, block);
    declare_totals(totals, first.start, block);

    // A chunk of a long sum has a plain total of its own.
    Combiner inner = totals;
    Combiner plain;
    Combiner outer;
    for (Combiner::Part &part : inner.parts) {
      if (!part.is_long || split.chunks.empty()) continue;
      outer.parts.push_back(part);
      const std::string name = siblings.size() == 1 ? "part" : part.total->name + "_part";
      part = plain.parts.emplace_back(Combiner::Part{
          Reduction::Sum, make_var(name, Type::F32, Range::of_type(Type::F32), part.total->array)});
    }
    Block body;
    const Expr terms = run(terms_of_siblings(siblings), body);
    add_terms(inner, terms->args, position, body);
    Block chunk;
    declare_totals(plain, nullptr, chunk);
    add_loops(split.within, std::move(body), chunk);
    add_terms(outer, values_of(plain.values()), nullptr, chunk);
    add_loops(split.chunks, std::move(chunk), block);
    return values;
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

}  // namespace sluice
