// Lowering that is the same for every target. passes/phases.cpp gives the order.
#pragma once

#include "ir/kernel.h"

namespace sluice {

/// The host's own work as statements.
void lower_host_code(Module &module, const Target &target);
/// Gives each long sum of f32 a total that does not drift.
void protect_long_sums(Module &module, const Target &target);

}  // namespace sluice
