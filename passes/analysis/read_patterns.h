// Patterns in what a stage or a step reads.
#pragma once

#include "ir/nest.h"

namespace sluice {

/// `root`'s reads of stages with more than one axis.
Exprs stage_reads_in(const Program &program, const Expr &root);

/// Whether a Reduce node has stencils of stages for each of its points. Unrolling it would repeat
/// them all.
bool has_stages_for_each(const Program &program, const Expr &reduction);
/// Whether a stage's first axis is a few planes that share work, as a planar image's colours do.
bool has_shared_planes(const Program &program, const Array &stage);
/// Whether `e`, itself or through the stages that it reads, reads an array at several places along
/// the axis that `index` follows.
bool has_stencil_along(const Program &program, const Expr &e, const Var &index);
/// How many more rows than its own a point of the stage needs, through the stages behind it.
int64_t rows_behind(const Program &program, const Array &stage);

/// How many of a scatter's first ranges tell its targets apart, if enough for threads to share.
size_t owning_ranges(const Expr &stores);
/// How many of a step's reads are at indices that it has itself read along the row.
int count_look_ups(const Step &step);
/// The same for a part of its value.
int count_look_ups(const Expr &value, const Var &column);

}  // namespace sluice
