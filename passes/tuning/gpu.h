// The constants for `cuda` and `opencl`. Those of tiles, stacks, contractions and loads in flight
// are fitted to an H100, and the rest are estimates.
#pragma once

#include "passes/tuning/tuning.h"

namespace sluice::gpu {

constexpr Tuning tuning{
    .tile_height = 32,
    .tile_width = 64,
    .least_tile_width = 32,
    // A GPU gets through much work in the time of a launch, or of a byte's way to memory and back.
    .launch_work = 8'000'000,
    .memory_work_per_byte = 16,
    .staging_work = 5,
    .points_sharing = 8,
    .border_work = 4,
    .most_unrolled_terms = 64,
};

// Tiles and runs.

constexpr int64_t cache_line_bytes = 128;
/// With nothing in shared memory, a tile is this many runs wide.
constexpr int64_t runs_across_tile = 16;
/// Where each point is a long reduction.
constexpr int64_t rows_of_long_points = 4;
/// A tile that must shrink gets no lower than this, until nothing else helps.
constexpr int64_t least_tile_height = 8;
/// A tile is at least this many times as wide as its halo, if that fits.
constexpr int64_t columns_per_halo_column = 4;
/// A tile's threads load this many runs each before they store any.
constexpr int64_t loads_in_flight = 8;
/// Beside windows of several rows, a longer run takes too many registers.
constexpr int64_t most_run_of_windows = 8;
/// A run shortens, down to `least_long_run`, until its unrolled loop has no more work than this.
constexpr double most_run_work = 600;
constexpr int64_t least_long_run = 4;
/// A point that takes more work than this in a function gets a thread to itself.
constexpr double most_function_work = 4 * most_run_work;
/// A loop of run-time length gains nothing from unrolling, up to this many rounds.
constexpr int64_t most_short_rounds = 8;
/// A tile that has few rows gets no wider than this for it.
constexpr int64_t widest_tile = 128;
/// A march is this many times as long as its halo, if that leaves blocks enough.
constexpr int64_t slices_per_halo_slice = 8;
/// A queue in registers takes at most this many bytes for each of a thread's points.
constexpr int64_t most_queue_bytes = 104;
/// With a block of registers, the threads of a block stand in a square.
constexpr int64_t threads_along_side = 16;
constexpr int64_t most_totals_per_thread = 256;

// Stacks.

/// A thread takes this many rows, or as many as keep its unrolled code within that much work.
constexpr int64_t stack_rows = 8;
constexpr double most_stack_work = 6000;
/// A block has this many threads. It has twice as many, with lower stacks, if its shared memory
/// would leave a multiprocessor too few, unless a point reads that many rows.
constexpr int64_t stacking_threads = 128;
constexpr int64_t most_bytes_of_few_threads = 12288;
constexpr int64_t least_high_window = 7;
/// A stage is inlined for a thread's points to share only if the output then has no more work.
constexpr double most_work_with_copies = 320;
/// Each column of a window with this many terms is totalled once. Floats are added twice as fast.
constexpr double least_separated_integers = 25;
constexpr double least_separated_floats = 49;

// Contractions.

/// A thread's block of 4-byte totals, and how a tile's threads stand. The columns are one vector,
/// so that a warp reads shared memory with no conflict.
constexpr int64_t block_rows = 16;
constexpr int64_t block_columns = 4;
constexpr int64_t window_block_rows = 4;
constexpr int64_t threads_down = 8;
constexpr int64_t threads_across = 16;
/// A multiprocessor holds this many threads, so that some compute while others wait for loads.
constexpr int64_t resident_threads = 384;
constexpr int64_t resident_threads_of_product = 512;
/// How many terms the tiles hold.
constexpr int64_t tile_terms = 16;
/// Fewer terms, or a shorter side, leave too little to share.
constexpr int64_t least_terms = 8;
constexpr int64_t least_side = 8;
constexpr int64_t least_window_terms = 64;
/// How many terms of a long sum a plain total takes.
constexpr int64_t terms_per_chunk = 1024;

// The device that estimates are for: a large one of today.

constexpr double blocks_to_fill = 128;
constexpr double threads_to_fill = 65536;
/// With a block of registers or several loads in flight, a thread keeps more of it busy.
constexpr double most_threads_worth = 4;
constexpr double bytes_per_nanosecond = 3000;
/// Of one thread each. A multiply-add is one operation, and a vector one access.
constexpr double operations_per_nanosecond = 30'000;
constexpr double accesses_per_nanosecond = 3750;
constexpr double operation_nanoseconds = 2.3;
constexpr double load_nanoseconds = 300;
constexpr double launch_nanoseconds = 3000;
/// What a step of a serial chain costs, in the units of `launch_work`.
constexpr double chain_work = tuning.launch_work * operation_nanoseconds / launch_nanoseconds;

// Shared memory.

/// An array is copied there if each of its values is read this often.
constexpr double least_reads_to_share = 1.5;
/// A table is worth a copy if a tile reads each of its elements about this often.
constexpr double least_reads_of_table = 8;
constexpr int64_t most_table_points = 1024;
/// Up to this, each tile has an array of its own, which reads better.
constexpr int64_t most_unpooled_bytes = 16384;
constexpr int64_t widest_filled_border = 64;
constexpr int64_t most_bin_bytes = 16384;
/// Of a histogram whose length is known only at run time. Later bins go straight to memory.
constexpr int64_t first_bins = 1024;

// Reductions, scans and recurrences.

/// How many points of a shared row each thread starts with.
constexpr int64_t points_per_thread = 8;
/// One thread does better with a shorter row.
constexpr int64_t least_shared_row = 8;
/// Of a row that is read again, a thread keeps this many runs, which sl_row_threads() aims at.
constexpr int64_t kept_runs = 4;
constexpr int64_t most_kept_bytes = 256;
/// A term is kept too, if it is this much work.
constexpr double least_kept_work = 12;
/// sl_segments() never splits a block's rows if they have fewer points than this.
constexpr int64_t least_points_to_split = 1 << 14;
constexpr int64_t most_segments = 1024;
/// How many earlier values a recurrence keeps in registers.
constexpr int64_t most_carried = 8;
/// A thread loads for this many iterations at once, or for fewer if that takes more registers. A
/// loop of fewer than the least is left as it is.
constexpr int64_t iterations_ahead = 32;
constexpr int64_t least_iterations_ahead = 8;
constexpr int64_t most_bytes_ahead = 192;
/// The tiles of sweeps along rows get narrower, down to a limit, until they fit in this.
constexpr int64_t most_sweep_bytes = 28672;
constexpr int64_t least_tile_steps = 8;
/// How many neighbouring terms of a scan each thread takes, along a row and down a column.
constexpr int64_t scan_run = 4;
constexpr int64_t scan_run_down = 8;
/// One thread does better with a shorter line.
constexpr int64_t least_shared_scan = 32;
/// The host looks at a loop's test after this many rounds.
constexpr int64_t rounds_per_wait = 16;
/// One thread may take this many steps without a warning.
constexpr double most_silent_steps = 256;

}  // namespace sluice::gpu
