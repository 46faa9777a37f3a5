// Estimates that fusion compares. The unit is one simple operation; docs/fusion.md has the table.
#pragma once

#include "passes/analysis/footprint.h"
#include "passes/analysis/work.h"

namespace sluice {

/// How many points of `step` there are for each point of the group's output.
double density_of(const Group &group, const Step &step, const Target &target);
/// How many points of a step a launch computes: `density`, multiplied by each of `counts`.
struct Points {
  double density = 1;
  Exprs counts;
};
Points points_in_kernel(const Group &group, const Step &step, const Target &target);
/// How much longer work takes in the group, whose threads may be few, than in a kernel of `shape`.
double idle_factor(const Program &program, const Group &group, const Exprs &shape,
                   const Target &target);
/// How often `uses` are evaluated for each point of their group's output.
double reads_per_point(const Group &group, const std::vector<Use> &uses, const Target &target);

// Each of these is the whole cost for one call at everyday sizes.

double cost_of_inlining(const Group &group, const std::vector<Use> &uses, double work,
                        const Target &target);
/// A GPU's thread takes a stack of runs, and computes once the copies of an inlined stage that
/// several of those points have in common.
double share_of_copies_computed(const Program &program, const Group &group,
                                const std::vector<Use> &uses, double work, const Target &target);
double cost_of_staging(const Group &group, const std::vector<Use> &uses, const Step &step,
                       double work, const Target &target);
/// A kernel of its own and the way to memory and back, without the reads.
double cost_of_memory(const Exprs &shape, Type storage, double work, const Target &target);

}  // namespace sluice
