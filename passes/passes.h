// The passes, one a file. pass_list.cpp gives their order.
#pragma once

#include <ostream>

#include "ir/kernel.h"
#include "ir/target.h"

namespace sluice {

/// Adds each pipeline's entry checks. Throws InputError for a read that cannot be shown in range.
/// `dump`, if given, gets the IR after each pass.
Module analyze(Program program, std::ostream *dump = nullptr);
/// Plans an analysed module for `target`, and lowers it to kernels.
Module compile_for(Module module, const Target &target, std::ostream *dump = nullptr);

// Programs.

/// Builds long sliding windows from stages that hold shorter ones.
void share_windows(Module &module);
/// Narrows the range of every table and stage.
void find_value_ranges(Module &module);
/// Finds which points of each shapeless stage are read, and what must be checked on entry.
void find_regions(Module &module);
/// Keeps the lines of the schedule that are for the target, and reorders reductions as they say.
void select_schedule(Module &module, const Target &target);
/// On `c`, gives a window's columns a stage of their own.
void separate_windows(Module &module, const Target &target);
/// Unrolls short reductions, and folds constants.
void simplify_stages(Module &module, const Target &target);
/// On `opencl`, moves the tables that constant memory would not hold to cached buffers.
void upload_tables(Module &module, const Target &target);
void forward_copies(Module &module, const Target &target);
void remove_dead_code(Module &module, const Target &target);
void form_recurrences(Module &module, const Target &target);
void resolve_updates(Module &module, const Target &target);
void name_operands(Module &module, const Target &target);
void split_reductions(Module &module, const Target &target);
/// Gives a stage of its own to part of a value that needs more arguments than a launch can pass.
void split_wide_values(Module &module, const Target &target);
/// Decides which scalars the host holds. From here on, those are entry values too.
void place_scalars(Module &module, const Target &target);
void carry_recurrences(Module &module, const Target &target);
void chain_recurrences(Module &module, const Target &target);

// Plans.

/// Groups stages into kernels. Each pipeline moves from the program to the module.
void fuse_stages(Module &module, const Target &target);
/// Throws InputError for a line that the plan does not honour.
void check_schedule(Module &module, const Target &target);
/// Gives arrays their buffers: shared where that is safe, swapped or copied where it is not.
void assign_buffers(Module &module, const Target &target);
/// Settles which sides each buffer is on, when a temporary is readied, and whose memory it reuses.
void acquire_buffers(Module &module, const Target &target);
/// Says before each kernel and host call what must be current on its side, and what it overwrites.
void request_transfers(Module &module, const Target &target);
void hoist_transfers(Module &module, const Target &target);
void prune_transfers(Module &module, const Target &target);
void turn_loops_forward(Module &module, const Target &target);
void name_extents(Module &module, const Target &target);
void tidy_host_code(Module &module, const Target &target);
void list_crossings(Module &module, const Target &target);
/// Copies inputs to fast memory where that pays.
void stage_inputs(Module &module, const Target &target);
/// On `c`, copies for the whole tile the inputs that many rounds read.
void copy_for_rounds(Module &module, const Target &target);
/// Turns reads of arrays in memory into loads, with their borders spelled out.
void expose_borders(Module &module, const Target &target);
/// Settles each kernel's tile and, on a GPU, how many columns a thread takes at once.
void shape_tiles(Module &module, const Target &target);
void estimate_traffic(Module &module, const Target &target);

// Kernels.

void lower_to_kernels(Module &module, const Target &target);
void lower_host_code(Module &module, const Target &target);
/// Gives each long sum of f32 a total that does not drift.
void protect_long_sums(Module &module, const Target &target);
/// On `c`, declares the variables of vector loops with 16 bits where those suffice.
void narrow_variables(Module &module, const Target &target);
/// Declares once each index that a border maps, where several reads use it.
void name_border_indices(Module &module, const Target &target);
/// Rewrites the operations that C defines differently, or not at all.
void legalize(Module &module, const Target &target);
/// Has loops of plain C convert f16 a run at a time, which processors have instructions for.
void convert_halves_in_runs(Module &module, const Target &target);
/// On `c`, declares a loop's place in the line buffers, where many subscripts use it.
void name_line_places(Module &module, const Target &target);
/// Declares the source's constants by name, and drops whatever is not used.
void tidy_kernels(Module &module, const Target &target);
/// Throws InputError for a kernel that still needs more arguments than a launch can pass.
void check_arguments(Module &module, const Target &target);
/// Does without the constants whose names are taken, where it can.
void drop_namesakes(Module &module, const Target &target);
/// Says how many rounds of each loop of plain C fill the widest vectors.
void choose_lanes(Module &module, const Target &target);
/// Makes parameters of the arrays of plain C, apart from small ones, for the context to hold.
void move_arrays_off_stack(Module &module, const Target &target);
/// On `hvx`, makes a function of each run of instructions that a loop repeats on other vectors.
void share_formulas(Module &module, const Target &target);
/// Names the parts of an expression that would nest too deeply for a C compiler.
void split_deep_expressions(Module &module, const Target &target);
/// Moves each scope that has a name into a function.
void outline_scopes(Module &module, const Target &target);

}  // namespace sluice
