// A reversed loop counts up, and computes its counter from that, so that no step can overflow.
#include "passes/analysis/collisions.h"
#include "passes/host/passes.h"

namespace sluice {
namespace {

void count_upwards(Instruction &instruction) {
  auto *loop = instruction.as<Loop>();
  if (loop == nullptr || !loop->is_reversed) return;
  Variable forward = *loop->counter;
  forward.name += "_step";
  const Var counter = std::exchange(loop->counter, std::make_shared<Variable>(forward));
  const Expr value = counter_at(*loop, value_of(loop->counter));
  loop->is_reversed = false;
  loop->body.insert(loop->body.begin(),
                    {Compute{.var = counter, .value = value}, instruction.span});
}

}  // namespace

void turn_loops_forward(Planned &planned, const Target & /*target*/) {
  for (PlannedPipeline &own : planned.pipelines)
    for_each_instruction(own.pipeline.body, count_upwards);
}

}  // namespace sluice
