// The constants for `cuda` and `opencl`. They are estimates: none has been fitted to a GPU.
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
/// A run shortens, down to `least_long_run`, until its unrolled loop has no more work than this.
constexpr double most_run_work = 600;
constexpr int64_t least_long_run = 4;
/// With a block of registers, the threads of a block stand in a square.
constexpr int64_t threads_along_side = 16;
constexpr int64_t most_totals_per_thread = 256;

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
/// sl_segments() never splits a block's rows if they have fewer points than this.
constexpr int64_t least_points_to_split = 1 << 17;
constexpr int64_t most_segments = 1024;
/// How many earlier values a recurrence keeps in registers.
constexpr int64_t most_carried = 8;
/// How many arrays a recurrence along rows takes through shared memory.
constexpr size_t most_recurrence_tiles = 3;
/// One thread may take this many steps without a warning.
constexpr double most_silent_steps = 256;

}  // namespace sluice::gpu
