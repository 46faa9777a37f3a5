// An update's stores as statements.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice {

/// Whether the target has one instruction for a Scatter node.
bool has_atomic(const Program &program, const Expr &scatter, const Target &target);

/// Replaces the statements of `block` that evaluate a Store or a Scatter.
void expand_stores(const KernelBuilder &builder, Block &block);

/// Before and after the steps of a kernel whose scatter goes to shared memory first.
void clear_private_bins(KernelBuilder &builder);
void flush_private_bins(KernelBuilder &builder);
/// The same on a CPU.
void clear_strip_bins(KernelBuilder &builder);
void flush_strip_bins(KernelBuilder &builder);

}  // namespace sluice
