// A kernel whose points all add to the same totals. A limited number of blocks take turns with its
// tiles, and then put their parts together.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// `lower_tile` appends the work of the tile with that number to the kernel.
std::vector<Kernel> lower_with_grand_totals(KernelBuilder &builder,
                                            llvm::function_ref<void(const Expr &)> lower_tile);

}  // namespace sluice
