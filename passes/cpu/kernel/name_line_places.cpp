// A loop that reaches into line buffers many times works out its place in them once.
#include <set>

#include "ir/linear.h"
#include "passes/cpu/passes.h"

namespace sluice::cpu {
namespace {

constexpr int least_subscripts = 5;

/// Those that the loop counts, declares or assigns.
std::set<Var> own_variables(For &loop) {
  std::set<Var> own{loop.var};
  for_each_block(loop.body, [&](Block &block) {
    for (const Statement &statement : block) {
      if (const auto *assign = std::get_if<Assign>(&statement))
        own.insert(assign->target->vars.begin(), assign->target->vars.end());
      if (const auto *inner = std::get_if<For>(&statement)) own.insert(inner->var);
      if (const auto *declaration = std::get_if<Declare>(&statement))
        own.insert(declaration->what.var);
    }
  });
  return own;
}

/// The last subscript of an element, if it is a sum of variables that cannot wrap.
std::optional<Linear> subscript_of(const Expr &e) {
  if (e->op != Op::Element || e->args.empty() || e->args.back()->type != Type::I32)
    return std::nullopt;
  Linear subscript = linearize(e->args.back());
  const auto is_variable = [](const Linear::Term &term) { return term.atom->op == Op::Variable; };
  if (!std::ranges::all_of(subscript.terms, is_variable) || !subscript.range().fits(Type::I32))
    return std::nullopt;
  return subscript;
}

/// Whether `subscript` is like `x - left + 2`, where the loop counts `x` and leaves `left` alone.
bool is_place(const Linear &subscript, For &loop) {
  if (subscript.terms.size() != 2 || subscript.factor_of(value_of(loop.var)) != 1) return false;
  const Linear::Term edge = (subscript - Linear::of(value_of(loop.var))).terms[0];
  return edge.factor == -1 && !own_variables(loop).contains(edge.atom->vars[0]);
}

void name_place(For &loop, const std::string &name) {
  std::optional<Linear> place;
  std::vector<Linear> subscripts;
  visit_expressions(loop.body, [&](const Expr &root) {
    for_each_node(root, [&](const Expr &e) {
      const std::optional<Linear> subscript = subscript_of(e);
      if (!subscript) return;
      subscripts.push_back(*subscript);
      // What the loop stores is best found at the place itself.
      if ((!place || e == root) && is_place(*subscript, loop)) place = subscript;
    });
  });
  if (!place) return;
  const auto follows = [&](const Linear &subscript) {
    return std::ranges::all_of(place->terms,
                               [&](const Linear::Term &term) {
                                 return subscript.factor_of(term.atom) == term.factor;
                               }) &&
           (subscript - *place).range().fits(Type::I16);
  };
  if (std::ranges::count_if(subscripts, follows) < least_subscripts) return;

  const Var var = make_var(name, Type::I32, place->range());
  rewrite_expressions(loop.body, [&](const Expr &root) {
    return rewrite(root, [&](const Expr &e) {
      const std::optional<Linear> subscript = subscript_of(e);
      if (!subscript || !follows(*subscript)) return e;
      Exprs args = e->args;
      args.back() = to_exact_expr(Linear::of(value_of(var)) + (*subscript - *place));
      return with_args(e, std::move(args));
    });
  });
  loop.body.insert(loop.body.begin(), Declare{{var}, to_exact_expr(*place)});
}

}  // namespace

void name_line_places(Module &module, const Target &target) {
  if (!target.is_plain_c()) return;
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Kernel &kernel : lowered.kernels) {
      const bool is_taken = std::ranges::count(variables_in(kernel.body), "i", &Variable::name) > 0;
      for_each_loop(kernel.body, [&](For &loop) { name_place(loop, is_taken ? "at" : "i"); });
    }
  }
}

}  // namespace sluice::cpu
