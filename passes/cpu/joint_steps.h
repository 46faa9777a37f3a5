// Steps that go along a row in one loop, and so load once what they share.
#pragma once

#include <span>

#include "passes/lower/kernel_builder.h"

namespace sluice::cpu {

/// Brings together the steps for which that is safe and pays.
void join_steps(const Program &program, Group &group);
Remark introduce(const KernelBuilder &builder, std::span<const Step> steps);
/// `e`, which is at a point of `step`, at the same point of `lead`.
Expr at_point_of(const Step &lead, const Step &step, const Expr &e);

}  // namespace sluice::cpu
