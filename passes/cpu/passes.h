// What a CPU adds to planning and lowering. Its vectors are loops for a C compiler to vectorise.
#pragma once

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

// Programs.

/// On `c`, copies a contraction's factor that is transposed, or has gaps or a border along its
/// rows.
void lay_out_factors(Program &program, const Target &target);

// Plans.

/// Sets each kernel's tile, once it has all of its stages.
void shape_tiles(Planned &planned, const Target &target);
/// On `c`, takes kernels through a strip together, so that their temporaries stay in cache.
void plan_strips(Planned &planned, const Target &target);
/// Copies for the whole tile the inputs that many iterations of a reduction read.
void copy_for_iterations(Planned &planned, const Target &target);
/// On `c`, makes each row's sums down the columns from those of the row above.
void slide_sums(Planned &planned, const Target &target);
/// Narrows each tile until its line buffers fit.
void fit_tiles(Planned &planned, const Target &target);
/// Gives each step its own loops.
void plan_loops(Planned &planned, const Target &target);
/// The same for one kernel, which on `hvx` is then scalar code.
void plan_loops_of(const Program &program, const Schedule &schedule, Group &group,
                   const Target &target);

/// Appends the code of a tile that the builder has located.
void lower_tile(KernelBuilder &builder);
/// A tile for each call, with line buffers.
Kernel lower_to_calls(KernelBuilder &builder);

/// A strip for each call, through `last` and its producers.
Kernel lower_strips(const Planned &planned, const PlannedPipeline &pipeline, const Group &last,
                    const Target &target, Module &module);

// Kernels.

/// On `c`, marks the vector loops that may stay scalar, and has the plan say why.
void find_obstacles(Module &module, const Target &target);
/// On `c`, declares the variables of vector loops with 16 bits where those suffice.
void narrow_variables(Module &module, const Target &target);
/// On `c`, gives each array of `bool` the type of bytes.
void keep_bools_as_bytes(Module &module, const Target &target);
/// Has loops of plain C convert f16 a run at a time, which processors have instructions for.
void convert_halves_in_runs(Module &module, const Target &target);
/// On `c`, declares a loop's place in the line buffers, where many subscripts use it.
void name_line_places(Module &module, const Target &target);
/// Says how many iterations of each loop of plain C fill the widest vectors.
void count_lanes(Module &module, const Target &target);
/// Makes parameters of the arrays of plain C, apart from small ones, for the context to hold.
void move_arrays_off_stack(Module &module, const Target &target);

}  // namespace sluice::cpu
