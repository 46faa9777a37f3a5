#include "passes/analysis/stage_reads.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/plan.h"
#include "passes/plan/cost_model.h"

namespace sluice {
namespace {

constexpr int deepest_search = 4;

/// Whether the stage, or one of its rank behind it, is a stencil of another of that rank.
bool is_behind_stencil(const Program &program, const Array &stage, int depth) {
  return std::ranges::any_of(stage_reads_in(program, stage.definition), [&](const Expr &read) {
    if (read->args.size() != stage.rank() || !program[read->array].is_shapeless()) return false;
    return !equal(read->args, values_of(stage.indices)) ||
           (depth > 0 && is_behind_stencil(program, program[read->array], depth - 1));
  });
}

}  // namespace

Exprs stage_reads_in(const Program &program, const Expr &root) {
  Exprs reads;
  for_each_node(root, [&](const Expr &e) {
    if (e->op == Op::Read && program[e->array].kind == Array::Kind::Stage && e->args.size() > 1)
      reads.push_back(e);
  });
  return reads;
}

bool has_stages_for_each(const Program &program, const Expr &reduction) {
  if (reduction->op != Op::Reduce || reduction->reduction == Reduction::Each ||
      points_of(reduction) <= most_channels)
    return false;
  return std::ranges::any_of(stage_reads_in(program, reduction), [&](const Expr &read) {
    const auto picks_plane = [&](const Var &var) {
      return var->nesting == Variable::Nesting::Free &&
             std::ranges::any_of(llvm::drop_end(read->args, 2),
                                 [&](const Expr &index) { return is_ref(index, var); });
    };
    const Array &stage = program[read->array];
    return stage.is_shapeless() && std::ranges::all_of(reduction->vars, picks_plane) &&
           is_behind_stencil(program, stage, deepest_search);
  });
}

}  // namespace sluice
