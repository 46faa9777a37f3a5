// nvcc unrolls a loop of run-time length by four, and adds one for the rest. For a few rounds, that
// only costs registers.
#include "passes/gpu/passes.h"
#include "passes/tuning/gpu.h"

namespace sluice {

void keep_short_loops_rolled(Module &module, const Target &target) {
  if (!target.is_gpu) return;
  for_each_body(module, [](Block &body) {
    for_each_loop(body, [](For &loop) {
      const Range &values = loop.var->range;
      if (loop.hint == For::Hint::None && as_integer(loop.start) == 0 && !fixed_rounds(loop) &&
          values.hi < gpu::most_short_rounds)
        loop.hint = For::Hint::KeepRolled;
    });
  });
}

}  // namespace sluice
