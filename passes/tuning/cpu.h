// The constants for `c`.
#pragma once

#include "passes/tuning/tuning.h"

namespace sluice::cpu {

constexpr Tuning tuning{
    // A CPU streams whole rows fastest, so its tiles are wide.
    .tile_height = 64,
    .tile_width = 4096,
    .least_tile_width = 256,
    .launch_work = 500'000,
    .memory_work_per_byte = 4,
    .staging_work = 5,
    .points_sharing = 1024,
    .widening_work = 1,
    .look_up_penalty = 6,
    // An 8x8 window still reads well as one sum.
    .most_unrolled_terms = 64,
};

// Tiles.

/// A tile is this many times as tall as the rows that it repeats, up to a limit.
constexpr int64_t rows_per_halo_row = 12;
constexpr int64_t tallest_tile = 256;
/// Where each point is a long reduction.
constexpr int64_t long_points_per_call = 16;
constexpr int64_t long_columns_per_call = 512;
constexpr int64_t long_rows_per_call = 8;
/// A recurrence takes this many columns down the array, or this many rows along it.
constexpr int64_t recurrence_columns = 512;
constexpr int64_t recurrence_rows = 8;
/// The lines that one row of a transpose reads must stay in cache for the rows after it.
constexpr int64_t transposed_rows = 256;
constexpr int64_t transposed_columns = 32;

// Line buffers.

/// Rows of a ring are a multiple of this, so that a vector seldom spans two cache lines.
constexpr int64_t line_elements = 32;
/// Rows of a whole tile are padded by this, or they would contend for a few sets of the cache.
constexpr int64_t tile_row_elements = 16;
/// A stage that reads nothing, and takes no more work than this, is not worth a load.
constexpr double trivial_work = 4;
/// Inputs are copied for a loop around the tile that has this many iterations.
constexpr int64_t least_iterations_to_copy = 8;
constexpr int64_t most_copied_planes = 4;
/// Past this, a loop that stages share runs out of registers.
constexpr double most_joint_work = 128;
/// A sum down the columns slides if it has this many terms.
constexpr int64_t least_sliding_terms = 7;
/// Below this, keeping a term saves nothing.
constexpr double least_kept_work = 12;
/// The widest row of terms that is kept, since the room for it is fixed in advance.
constexpr int64_t most_kept_columns = 16384;

// Strips.

/// A strip's temporaries stay in a core's own cache up to the first size, and in the shared one up
/// to the second. A temporary that is smaller than the first is in cache anyway.
constexpr double own_cache_bytes = 512 << 10;
constexpr double shared_cache_bytes = 4 << 20;
/// The work saved for each byte of a temporary, in each of those cases and beyond.
constexpr double own_cache_saving = 3;
constexpr double shared_cache_saving = 1.5;
constexpr double memory_saving = 0.5;
/// The work of starting on a kernel's part of a strip, and on a row of that.
constexpr double strip_work = 2000;
constexpr double strip_row_work = 150;
/// Threads need this many strips to share, at everyday sizes.
constexpr double least_strips = 16;
constexpr int64_t least_strip_width = 128;
/// A strip is at least this many times as long as a halo whose size is known only at run time.
constexpr int64_t strip_per_halo = 4;

// The stack.

/// Small arrays stay there, since only a local can be kept in registers.
constexpr int64_t most_stack_bytes = 4096;
/// A C compiler spills a vector for each value that it reads before a loop and uses in it.
constexpr int64_t most_spilled_bytes = 8192;

// Blocks of registers and lanes.

/// Inside a vector loop, a loop of up to this many is unrolled.
constexpr double most_written_out_iterations = 8;
/// A row that is known to be shorter than this fills no vector.
constexpr int64_t least_lanes = 4;
/// With 32-byte vectors, these leave a few of 16 registers for the operands.
constexpr int64_t block_rows = 6;
constexpr int64_t block_row_bytes = 64;
constexpr int64_t single_row_block_bytes = 256;
constexpr int64_t least_block_pixels = 16;
/// Reductions over one range share a block of one row, which is then narrower.
constexpr size_t most_totals_in_block = 4;
/// More totals than this are no block of registers.
constexpr int64_t most_block_points = 1024;
/// AVX-512 has twice the registers, each twice as wide.
constexpr int64_t wide_block_scale = 4;
/// A contraction with fewer terms does as well written out.
constexpr int64_t least_block_terms = 16;
/// Emptying a block of several rows takes as long as about 20 of its terms do.
constexpr int64_t block_terms = 1024;
/// The totals of a reduction along a row: several vectors, so that no addition waits for the last.
constexpr int64_t reduction_lanes = 32;
/// A recurrence along rows keeps a value in a register for each of up to this many.
constexpr int64_t most_unrolled_lines = 16;
constexpr int64_t widest_cell = 256;
/// One whose width is no power of two is written out.
constexpr int64_t widest_odd_cell = 7;
/// A pattern that repeats along the row is laid out for this many columns.
constexpr int64_t pattern_cell = 32;

// Short rows.

constexpr int64_t short_row_lanes = 16;
/// Longer rows are better read in order.
constexpr int64_t longest_short_row = 128;
constexpr size_t least_kept_weights = 4;

// Look-ups.

/// Beside more work than this, gathers may pay, which only the C compiler can tell.
constexpr double most_work_per_look_up = 16;
/// This much arithmetic is better off in a loop of its own than beside one look-up.
constexpr double least_work_beside_look_up = 8;
/// The same for its index, with the read.
constexpr double least_index_work = 3;
constexpr double saturating_work = 2;
/// Below this, computing a value again is no slower than loading it from a table.
constexpr double least_tabled_work = 2;
constexpr size_t most_column_tables = 4;
constexpr int64_t least_rows_for_tables = 8;
/// With more columns between the look-ups than this for each, combining them all would not pay.
constexpr int64_t most_look_up_spread = 2;

// Scatters.

/// Threads share the ranges that own a scatter's targets if those have this many points.
constexpr double least_owners = 16;
/// An owner's loop goes outside the one over the owners if it is no longer than this.
constexpr int64_t longest_shared_loop = 16;
constexpr int64_t most_bins = 4096;
/// Neighbouring columns often count into one bin, and would each wait for the one before.
constexpr int64_t sets_of_bins = 4;
constexpr int64_t most_bins_in_sets = 1024;

}  // namespace sluice::cpu
