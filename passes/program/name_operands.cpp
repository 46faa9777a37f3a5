// A condition or an argument that reduces an array becomes a stage, so that a kernel computes it
// and only its result crosses to the host.
#include "passes/analysis/scalar_sides.h"
#include "passes/analysis/timeline.h"
#include "passes/program/passes.h"

namespace sluice {

void name_operands(Program &program, const Target & /*target*/) {
  for (Pipeline &pipeline : program.pipelines) {
    insert_before_each(pipeline.body, [&](Instruction &instruction, Body &before) {
      std::vector<std::pair<Expr, Expr>> named;
      rewrite_host_operands(
          program, instruction, [&](const Expr &operand, const std::string &name) {
            if (!needs_kernel(program, operand)) return operand;
            for (const auto &[value, use] : named) {
              if (equal(value, operand)) return use;
            }
            const ArrayId id = program.add({.name = name,
                                            .type = operand->type,
                                            .definition = operand,
                                            .span = instruction.span});
            before.push_back({Define{id}, instruction.span});
            return named.emplace_back(operand, read(id, operand->type, {})).second;
          });
    });
  }
}

}  // namespace sluice
