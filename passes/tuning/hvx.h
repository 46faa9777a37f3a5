// The constants for `hvx`.
#pragma once

#include "passes/tuning/tuning.h"

namespace sluice::hvx {

constexpr Tuning tuning{
    .tile_height = 128,
    .tile_width = 2048,
    .least_tile_width = 256,
    .launch_work = 500'000,
    .memory_work_per_byte = 4,
    // Staging also takes the loop around it out of registers, and ends the pairing of rows.
    .staging_work = 10,
    .points_sharing = 1024,
    // Vector selection has no loops, so it writes out more.
    .most_unrolled_terms = 256,
    // Clang's time grows steeply with a function's loops.
    .most_inlined_loops = 512,
};

/// Vector selection has no calls either. Past this, a kernel is scalar code instead.
constexpr double most_inlined_call_work = 500;

// Tiles.

constexpr int64_t least_tile_height = 32;
/// Of a kernel that has no rows.
constexpr int64_t tile_length = 16384;
/// vhist counts up to 65,535 values at a time.
constexpr int64_t histogram_tile_height = 62;
constexpr int64_t histogram_tile_width = 1024;
/// Where each point is a long reduction.
constexpr int64_t long_points_per_call = 16;

// Rows.

/// Beyond this, two rows a pass would not fit in registers.
constexpr double most_paired_work = 300;
/// A stage that is needed in one row at a time stays in registers up to this.
constexpr double most_register_work = 200;
/// So few operations, done again for each further row, cost less than a line buffer.
constexpr int64_t most_repeated_operations = 4;
constexpr int64_t most_joined_rows = 16;
constexpr size_t most_channel_points = 16;

/// A recurrence takes this many columns down the array.
constexpr int64_t recurrence_columns = 1024;
/// With fewer rows, or shorter ones, a recurrence along them does not pay for two transposes.
constexpr int64_t least_turned_lines = 32;
constexpr double least_turned_steps = 48;

/// The rows that a loop reads are copied side by side up to these, if each then has so many loads.
constexpr int64_t most_band_rows = 64;
constexpr int64_t most_band_margin = 520;
constexpr int64_t least_loads_per_band_row = 4;
/// Resampling across columns is transposed if each point has this many terms.
constexpr double least_turned_taps = 4;

// Gathers.

/// What such a tile reads of a warped image fits in a worker's part of VTCM.
constexpr int64_t gathering_tile_width = 256;

// Permutations.

/// With more elements loaded for each that is used, scalar loads do better.
constexpr int64_t most_permuted_stride = 32;
constexpr int64_t most_stride_in_loop = 8;
/// In a whole kernel, for the sake of its size.
constexpr int64_t most_routed_vectors = 96;
constexpr int64_t most_permuted_channels = 32;
constexpr size_t most_permuted_rows = 4;

/// How many times as much an operation costs in scalar code, next to the way through memory.
constexpr double scalar_penalty = 5;

// Reductions.

constexpr int64_t least_vector_terms = 32;
/// Bytes are packed for vrmpy along a range this long, and lanes go along an axis this long.
constexpr int64_t least_packed_terms = 4;
constexpr int64_t least_packed_lanes = 17;
/// The same for each row of a window, and the most for which the rows go within the lanes' loop.
constexpr int64_t least_window_columns = 8;
constexpr int64_t most_window_columns = 128;
/// Short ranges inside a long one are written out, for vectors to take, up to this much work.
constexpr double most_written_out_work = 1000;
/// Scalar code for so few points gets no warning.
constexpr double most_silent_points = 256;

}  // namespace sluice::hvx
