#include "passes/plan/sibling_reductions.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"

namespace sluice {
namespace {

class Joiner {
 public:
  Joiner(const Program &program, const Step &step) : program_(program), step_(step) {}

  /// `e` is a chain of Lets, and what follows them.
  Expr run(const Expr &e) {
    const Expr &head = e->op == Op::Let ? e->args[0] : e;
    const bool is_joined = e->op == Op::Let && (e->vars[0]->shares_loop || is_followed(e));
    for (const Expr &first : is_joined ? Exprs() : reductions_in(head)) {
      if (const Exprs siblings = siblings_of(first, e); siblings.size() > 1)
        return run(joined(siblings, e));
    }
    return e->op == Op::Let ? with_args(e, {head, run(e->args[1])}) : e;
  }

 private:
  static bool is_followed(const Expr &binding) {
    return binding->args[1]->op == Op::Let && binding->args[1]->vars[0]->shares_loop;
  }

  /// What is the same along a loop over the points is computed before that loop.
  [[nodiscard]] bool vary_alike(const Expr &a, const Expr &b) const {
    return std::ranges::all_of(
        step_.axes, [&](const StepAxis &axis) { return uses(a, axis.var) == uses(b, axis.var); });
  }

  [[nodiscard]] bool can_share(const Expr &a, const Expr &b) const {
    const auto run_alike = [](const Var &one, const Var &other) {
      return !one->loop.is_outside() && !other->loop.is_outside() &&
             one->loop.mapping == other->loop.mapping && one->loop.split == other->loop.split;
    };
    return a->reduction != Reduction::Each && b->reduction != Reduction::Each &&
           are_alike(ranges_of(a), ranges_of(b)) &&
           std::ranges::equal(a->vars, b->vars, run_alike) && vary_alike(a, b);
  }

  /// Those that can be computed before `scope`, since they use nothing that it binds.
  [[nodiscard]] Exprs siblings_of(const Expr &first, const Expr &scope) const {
    Exprs siblings;
    for (const Expr &other : reductions_in(scope)) {
      const auto is_needed = [&](const Expr &e) {
        return e->op == Op::Let && uses(other, e->vars[0]) &&
               !contains(other, [&](const Expr &own) { return own == e; });
      };
      const bool is_free = can_share(first, other) && !contains(scope, is_needed);
      if (other == first && !is_free) return {};
      if (is_free && !llvm::is_contained(siblings, other)) siblings.push_back(other);
    }
    return siblings;
  }

  [[nodiscard]] Expr joined(const Exprs &siblings, Expr scope) const {
    std::vector<Var> vars;
    for (const Expr &reduction : siblings) {
      Var named;
      for_each_node(scope, [&](const Expr &e) {
        if (e->op == Op::Let && e->args[0] == reduction) named = e->vars[0];
      });
      const std::optional<ArrayId> array = reduction->vars[0]->array;
      Variable var =
          named ? *named
                : *Ranges(program_).variable_for((array ? program_[*array].name + "_" : "") +
                                                     std::string(name_of(reduction->reduction)),
                                                 reduction, array);
      var.shares_loop = !vars.empty();
      const Expr value = value_of(vars.emplace_back(std::make_shared<Variable>(std::move(var))));
      const std::function<Expr(const Expr &)> replace = [&](const Expr &e) {
        if (e == reduction || (named && is_ref(e, named))) return Expr(value);
        return e->op == Op::Let && e->vars[0] == named ? replace(e->args[1]) : map_args(e, replace);
      };
      scope = replace(scope);
    }
    for (size_t i = vars.size(); i-- > 0;) scope = let(vars[i], siblings[i], scope);
    return scope;
  }

  const Program &program_;
  const Step &step_;
};

}  // namespace

void join_reductions(const Program &program, const Group &group, Step &step) {
  // A recurrence's reads must stay among its stores.
  if (!program[group.result].is_recurrence && reductions_in(step.value).size() > 1)
    step.value = Joiner(program, step).run(step.value);
}

void drop_mappings(Step &step, llvm::function_ref<bool(const Expr &, const Var &)> is_possible) {
  step.value = rewrite(step.value, [&](const Expr &e) {
    const auto has_mapping = [](const Var &var) {
      return var->loop.mapping.value_or(Mapping::Serial) != Mapping::Serial;
    };
    if (!is_reduce(e) || std::ranges::none_of(e->vars, has_mapping)) return e;
    return with_loops(e, [&](Variable &var, size_t i) {
      const bool holds = var.loop.mapping == Mapping::Unrolled
                             ? ranges_of(e)[i].count().has_value() || var.loop.is_contracted
                             : is_possible(e, e->vars[i]);
      if (has_mapping(e->vars[i]) && !holds) var.loop.mapping = Mapping::Serial;
    });
  });
}

}  // namespace sluice
