// Passes from a program to a program. passes/phases.cpp gives their order.
#pragma once

#include "ir/program.h"
#include "ir/target.h"

namespace sluice {

/// Builds long sliding windows from stages that hold shorter ones.
void share_windows(Program &program);
/// Narrows the range of every table and stage.
void find_value_ranges(Program &program);
/// Finds which points of each shapeless stage are read, and what must be checked on entry.
void find_regions(Program &program);

/// Orders and marks the loops of reductions as the schedule says.
void mark_loops(Program &program, const Target &target);
/// Turns reductions over ranges that grow with the point into recurrences.
void form_scans(Program &program, const Target &target);
/// Makes a window of run-time length cost about the same at any length.
void build_up_windows(Program &program, const Target &target);
/// On a GPU, keeps the short loops of contractions from being unrolled.
void keep_contractions(Program &program, const Target &target);
/// On `c`, gives a window's columns a stage of their own.
void separate_windows(Program &program, const Target &target);
/// Has lanes go across the tiles that a stage reduces.
void widen_tile_sums(Program &program, const Target &target);
/// On a CPU, finds the best integer of a row first, and then its place.
void split_searches(Program &program, const Target &target);
/// On `c`, makes stages of a look-up amid arithmetic, and of its index or a scatter's.
void name_look_ups(Program &program, const Target &target);
/// Unrolls short reductions, and folds constants.
void simplify_stages(Program &program, const Target &target);
/// On `opencl`, moves the tables that constant memory would not hold to cached buffers.
void upload_tables(Program &program, const Target &target);
void forward_copies(Program &program, const Target &target);
void remove_dead_code(Program &program, const Target &target);
/// Moves a loop over independent points inside the kernel of its assignments.
void form_recurrences(Program &program, const Target &target);
/// Makes one kernel of the updates that a schedule fuses, and of those of a solver along lines.
void fuse_updates(Program &program, const Target &target);
void resolve_updates(Program &program, const Target &target);
/// Frees assignments that together overwrite an array from what it held.
void drop_unread_bases(Program &program, const Target &target);
/// On a GPU, makes one kernel of scatters over the same points.
void join_scatters(Program &program, const Target &target);
void name_operands(Program &program, const Target &target);
void split_reductions(Program &program, const Target &target);
/// Gives a stage of its own to part of a value that has more operands than one kernel can.
void split_wide_values(Program &program, const Target &target);
/// On a GPU, has the device make the test of a loop that depends on its results.
void test_on_device(Program &program, const Target &target);
/// Decides which scalars the host holds. From here on, those are entry values too.
void place_scalars(Program &program, const Target &target);
void carry_recurrences(Program &program, const Target &target);
/// Makes one kernel of recurrences that follow one another along the same lines.
void chain_recurrences(Program &program, const Target &target);

}  // namespace sluice
