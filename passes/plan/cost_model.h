// Estimates that fusion compares. The unit is one simple operation; docs/fusion.md has the table.
#pragma once

#include "passes/analysis/footprint.h"

namespace sluice {

/// The work of computing `e` once.
double work_of(const Program &program, const Expr &e);
/// Whether a range has so many points, or may have, that threads do well to share it.
bool is_long(const ReductionRange &range);
bool has_long_reduction(const Expr &e);
/// Whether a Reduce node's result depends on the order of its terms, and must be the reference's.
bool must_keep_order(const Program &program, const Expr &reduction);
/// How many points a shape has at everyday sizes.
double typical_points(const Exprs &shape);
/// How many points of `step` there are for each point of the group's output.
double density_of(const Group &group, const Step &step, const Target &target);
/// How often `uses` are evaluated for each point of their group's output.
double reads_per_point(const Group &group, const std::vector<Use> &uses, const Target &target);

// Each of these is the whole cost for one call at everyday sizes.

double cost_of_inlining(const Group &group, const std::vector<Use> &uses, double work,
                        const Target &target);
double cost_of_staging(const Group &group, const std::vector<Use> &uses, const Step &step,
                       double work, const Target &target);
/// A kernel of its own and the way to memory and back, without the reads.
double cost_of_memory(const Exprs &shape, Type storage, double work, const Target &target);

}  // namespace sluice
