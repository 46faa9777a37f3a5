#include "passes/tuning/tuning.h"

#include "passes/tuning/cpu.h"
#include "passes/tuning/gpu.h"
#include "passes/tuning/hvx.h"

namespace sluice {

const Tuning &tuning_of(const Target &target) {
  return target.is_gpu ? gpu::tuning : target.selects_vectors ? hvx::tuning : cpu::tuning;
}

}  // namespace sluice
