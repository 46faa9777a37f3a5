// What `hvx` adds to planning and lowering: it selects vector instructions itself.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::hvx {

/// Before analysis: packs the factors of sums of products of bytes in words. Returns whether any.
bool pack_products(Program &program);
/// Has loops that step along rows work on transposed arrays.
void turn_recurrences(Program &program, const Target &target);
/// The same for filters that resample across columns.
void turn_resampling(Program &program, const Target &target);

/// Settles which kernels and reductions are vector code, and with what lanes and tiles. It finds
/// out by trying to select their instructions.
void plan_vectors(Planned &planned, const Target &target);

Kernel lower_group(KernelBuilder &builder);

/// Makes a function of each run of instructions that a loop repeats on other vectors.
void share_formulas(Module &module, const Target &target);
/// Has scalar loops over short windows take two columns an iteration.
void pair_iterations(Module &module, const Target &target);
/// Does without the names of vectors that are only loaded or shifted.
void shorten_vector_code(Module &module, const Target &target);

}  // namespace sluice::hvx
