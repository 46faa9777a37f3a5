// A short reduction is written out term by term, which would hide that it is a contraction.
#include "passes/analysis/operand_sharing.h"
#include "passes/plan/shapeless_memory.h"
#include "passes/program/passes.h"

namespace sluice {

void keep_contractions(Program &program, const Target &target) {
  if (!target.is_gpu) return;
  for (const Pipeline &pipeline : program.pipelines) {
    for (const ArrayId id : definitions_in(pipeline.body)) {
      Array &stage = program[id];
      if (stage.kind != Array::Kind::Stage || stage.rank() < 2 ||
          !contains(stage.definition, is_reduce))
        continue;
      const Exprs extents = shape_in_memory(stage);
      if (extents.size() != stage.rank()) continue;
      stage.definition = rewrite(stage.definition, [&](const Expr &e) {
        const bool is_free =
            is_reduce(e) && !e->guards && e->vars[0]->loop.place == LoopChoice::Place::Free;
        const std::optional<Contraction> found =
            is_free ? contraction_in(program, e, stage.indices, extents) : std::nullopt;
        // An image's own stencil does better with the whole window in shared memory.
        if (!found || (found->window_range && !as_integer(extents.back()))) return e;
        return with_loops(e, [](Variable &var, size_t) { var.loop.is_contracted = true; });
      });
    }
  }
}

}  // namespace sluice
