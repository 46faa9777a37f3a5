// An update's stores and scatters as statements.
#pragma once

#include "passes/kernel_builder.h"

namespace sluice {

/// Replaces each Store and Scatter that `block` evaluates. Elements are left as Loads.
void expand_stores(const KernelBuilder &builder, Block &block);

}  // namespace sluice
