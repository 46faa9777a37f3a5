// On a GPU, a scatter that combines is atomic.
#pragma once

#include "passes/lower/stores.h"

namespace sluice {

/// Whether the target has one instruction for a Scatter node.
bool has_atomic(const Program &program, const Expr &scatter, const Target &target);
void lower_atomic(const KernelBuilder &builder, const Expr &scatter, Block &block);

/// Before and after the steps of a kernel whose scatter goes to shared memory first.
void clear_shared_bins(KernelBuilder &builder, std::span<const Bins> all);
void flush_shared_bins(KernelBuilder &builder, std::span<const Bins> all);

}  // namespace sluice
