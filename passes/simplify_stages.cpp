#include <algorithm>

#include "passes/cost_model.h"
#include "passes/passes.h"
#include "passes/simplify.h"
#include "passes/value_ranges.h"

namespace sluice {
namespace {

// An 8x8 window still reads well as one sum. Vector selection has no loops, so it goes further.
constexpr double most_unrolled_terms = 64;
constexpr double most_unrolled_vector_terms = 256;
/// Vector selection has no calls either. Past this, a kernel is scalar code instead.
constexpr double most_inlined_work = 500;

/// How many terms `e` would have with all of its reductions unrolled.
double terms_in(const Expr &e) {
  double terms = 1;
  for (const Expr &arg : e->args) terms = std::max(terms, terms_in(arg));
  return e->op == Op::Reduce ? terms * points_of(e) : terms;
}

class Unroller {
 public:
  Unroller(const Program &program, const Target &target)
      : program_(program), target_(target), ranges_(program) {}

  Expr run(const Expr &e) {
    if (e->op == Op::Call && target_.selects_vectors &&
        work_of(program_, program_[e->function].body) <= most_inlined_work)
      return run(inline_call(e));
    if (e->op != Op::Reduce) return map_args(e, [&](const Expr &arg) { return run(arg); });
    const Expr identity = constant(e->type, identity_of(e->reduction, e->type));
    if (points_of(e) == 0) return finds_position(e->reduction) ? e->args[0] : identity;
    const double limit = target_.selects_vectors ? most_unrolled_vector_terms : most_unrolled_terms;
    if (finds_position(e->reduction) || terms_in(e) > limit)
      return map_args(e, [&](const Expr &arg) { return run(arg); });

    Exprs point;
    const Expr unrolled = unroll(e, point);
    // If every term is NaN, the identity is the answer.
    const bool ignores_nan = e->reduction == Reduction::Min || e->reduction == Reduction::Max;
    return ignores_nan && ranges_.of(e->args.back()).may_be_nan
               ? make(combiner_of(e->reduction), {unrolled, identity})
               : unrolled;
  }

 private:
  /// Each row of a window is combined apart, so that the rows' chains of operations can overlap.
  Expr unroll(const Expr &reduce, Exprs &point) {
    if (point.size() == reduce->vars.size())
      return run(substitute(reduce->args.back(), reduce->vars, point));
    Exprs terms;
    const ReductionRange range = ranges_of(reduce)[point.size()];
    for (int64_t i = range.start; i < range.end; i += range.step) {
      point.push_back(integer(i));
      terms.push_back(unroll(reduce, point));
      point.pop_back();
    }
    return join(combiner_of(reduce->reduction), terms);
  }

  Expr inline_call(const Expr &call) {
    const Function &function = program_[call->function];
    Exprs values;
    for (size_t i = 0; i < call->args.size(); i++)
      values.push_back(value_of(ranges_.variable_for(function.parameters[i]->name, call->args[i])));
    Expr body = substitute(function.body, function.parameters, values);
    for (size_t i = values.size(); i-- > 0;) body = let(values[i]->vars[0], call->args[i], body);
    return body;
  }

  const Program &program_;
  const Target &target_;
  Ranges ranges_;
};

/// A scalar that is constant can serve as an offset in an index.
Expr propagate_scalars(const Program &program, const Expr &e) {
  return rewrite(e, [&](const Expr &node) {
    if (node->op != Op::Read || !node->args.empty() ||
        program[node->array].definition->op != Op::Constant)
      return node;
    const Array &scalar = program[node->array];
    const Var label = std::make_shared<Variable>(
        Variable{.name = scalar.name, .type = scalar.type, .comment = scalar.comment});
    return make({.type = scalar.type, .vars = {label}, .value = scalar.definition->value});
  });
}

}  // namespace

void simplify_stages(Module &module, const Target &target) {
  Program &program = module.program;
  Unroller unroller(program, target);
  for (Function &function : program.functions)
    function.body = simplify(program, unroller.run(function.body));
  for (const Pipeline &pipeline : program.pipelines) {
    for (const ArrayId id : pipeline.body) {
      program[id].definition =
          simplify(program, unroller.run(propagate_scalars(program, program[id].definition)));
    }
  }
  // Each term now has its own weight, where the loop had the largest.
  find_value_ranges(module);
}

}  // namespace sluice
