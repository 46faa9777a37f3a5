// How a kernel in plain C divides its work.
#pragma once

#include "ir/plan.h"

namespace sluice::cpu {

/// Whether a stage's first axis is a few planes that share work, as a planar image's colours do.
bool has_shared_planes(const Program &program, const Array &stage);

/// How many of a scatter's first ranges tell its targets apart, if enough for threads to share.
size_t owning_ranges(const Expr &stores);

/// Whether the points of a recurrence lie along rows, so that each step is a loop to vectorise.
bool steps_in_vectors(const Step &step);

/// How many of a step's reads are at indices that it has itself read along the row.
int count_look_ups(const Step &step);

/// Whether a step's channels share no work, so that each does better in a loop of its own.
bool has_separate_channels(const Group &group, const Step &step);

/// How many of a scatter's targets each strip counts for itself.
int64_t private_bins_of(const Program &program, const Group &group);

/// Sets the tile, once the kernel has all of its stages.
void shape_strip(const Program &program, Group &group);

}  // namespace sluice::cpu
