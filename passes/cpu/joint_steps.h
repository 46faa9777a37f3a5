// Steps that go along a row in one loop, and so load once what they share.
#pragma once

#include <span>

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

using JointSteps = std::vector<const Step *>;

/// `steps`, producers first, and together where that is safe and pays.
std::vector<JointSteps> join_steps(const KernelBuilder &builder,
                                   std::span<const Step *const> steps);

Remark introduce(const KernelBuilder &builder, const JointSteps &steps);

/// `e`, which is at a point of `step`, at the same point of `lead`.
Expr at_point_of(const Step &lead, const Step &step, const Expr &e);

}  // namespace sluice::cpu
