#include "passes/hvx/lower_group.h"

#include "passes/kernel_builder.h"

namespace sluice::hvx {

Kernel lower_group(Module &module, LoweredPipeline &lowered, size_t index, const Target &target) {
  KernelBuilder builder(module, lowered, index, target);
  return lower_to_strips(builder);
}

}  // namespace sluice::hvx
