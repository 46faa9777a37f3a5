#include "passes/analysis/simplify.h"
#include "passes/analysis/unroll.h"
#include "passes/program/passes.h"

namespace sluice {
namespace {

/// A scalar that is constant can serve as an offset in an index.
Expr propagate_scalars(const Program &program, const Expr &e) {
  return rewrite(e, [&](const Expr &node) {
    if (node->op != Op::Read || !node->args.empty() ||
        program[node->array].kind != Array::Kind::Stage ||
        program[node->array].definition->op != Op::Constant)
      return node;
    const Array &scalar = program[node->array];
    const Var label = std::make_shared<Variable>(
        Variable{.name = scalar.name, .type = scalar.type, .comment = scalar.comment});
    return make({.type = scalar.type, .vars = {label}, .value = scalar.definition->value});
  });
}

}  // namespace

void simplify_stages(Program &program, const Target &target) {
  for (Function &function : program.functions)
    function.body = simplify(program, unroll_reductions(program, target, function.body));
  for (Pipeline &pipeline : program.pipelines) {
    rewrite_body(program, pipeline.body, [&](const Expr &e) {
      return simplify(program, unroll_reductions(program, target, propagate_scalars(program, e)));
    });
  }
  // Each term now has its own weight, where the loop had the largest.
  find_value_ranges(program);
}

}  // namespace sluice
