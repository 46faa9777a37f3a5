#include "passes/passes.h"
#include "passes/stage_graph.h"

namespace sluice {

void remove_dead_stages(Module &module, const Target & /*target*/) {
  for (Pipeline &pipeline : module.program.pipelines) {
    std::vector<ArrayId> outputs;
    for (const Parameter &parameter : pipeline.parameters) {
      if (parameter.is_output) outputs.push_back(parameter.array);
    }
    const std::set<ArrayId> needed = StageGraph(module.program, pipeline).needed_for(outputs);
    std::erase_if(pipeline.body, [&](ArrayId id) { return !needed.contains(id); });
  }
}

}  // namespace sluice
