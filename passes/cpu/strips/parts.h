// The sizes of strips, and of kernels' parts of them.
#pragma once

#include "ir/nest.h"
#include "passes/analysis/symbolic.h"

namespace sluice::cpu {

inline Expr strips_along(const Expr &extent, const Expr &step) {
  return is_integer_value(step, 1) ? extent : intrinsic("ceil_div", Type::I32, {extent, step});
}

/// Where its axis does not cut it short.
inline Linear length_of(const StripPart &part) {
  return exact_value(part.step) + exact_value(part.hi) - exact_value(part.lo);
}

/// Whether a producer needs just one value of an outer axis. It then has only a `begin`, which may
/// be outside the axis.
inline bool is_one_slice(const Group &group, const StripPart &part) {
  return group.strip_consumer && group.output().axes[part.axis].role == StepAxis::Role::Outer &&
         length_of(part) == Linear::of(1);
}

/// For any strip, on an axis of that extent.
inline Expr most_points(const StripPart &part, const Expr &extent) {
  if (length_of(part) == Linear::of(1)) return integer(1);
  const Prover prover({});
  return cast(Type::I32, to_expr(prover.min(exact_value(extent), prover.max(length_of(part), {}))));
}

}  // namespace sluice::cpu
