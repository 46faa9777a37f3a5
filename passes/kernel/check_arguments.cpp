// Planning keeps within a launch's arguments where it can. What it could not is an error.
#include <fmt/format.h>

#include "ir/diagnostics/diagnostic.h"
#include "passes/kernel/passes.h"

namespace sluice {

void check_arguments(Module &module, const Target &target) {
  for (const LoweredPipeline &lowered : module.pipelines) {
    for (const Kernel &kernel : lowered.kernels) {
      const Group &group = lowered.plan.groups[kernel.group];
      int64_t bytes = 0;
      for (const KernelParameter &parameter : kernel.parameters)
        bytes += parameter.what.is_pointer ? 8 : std::max(4, bytes_of(parameter.what.var->type));
      if (bytes <= group.runs_on(target).argument_bytes) continue;
      const Array &result = module.program[group.written().back()];
      throw InputError(
          Code::TooLarge, result.span,
          fmt::format("the kernel for '{}' needs {} bytes of arguments, and a launch on {} passes "
                      "{}; compute part of its value in a 'let' with a shape",
                      result.name, bytes, target.name, target.argument_bytes));
    }
  }
}

}  // namespace sluice
