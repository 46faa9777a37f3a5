// Whether a target's results agree with the reference's. docs/commands.md states the tolerances.
#pragma once

#include "driver/runner.h"

namespace sluice {

/// An element may be off by `rounding + relative * max(|expected|, scale)`, and `jumps` of them by
/// more.
struct Margin {
  double relative = 0;
  double rounding = 0;
  /// Sums that cancel lose digits in proportion to their terms, so small values borrow the array's.
  double scale = 0;
  int64_t jumps = 0;
};
Margin margin_for(const Program &program, ArrayId output, const Tensor &expected);

/// Describes the first element that differs in the outputs of the last pipeline of `program`.
std::optional<std::string> first_difference(const Program &program,
                                            const std::vector<Tensor> &expected,
                                            const std::vector<Tensor> &actual);

/// Runs each call in turn dense and padded, and describes the first difference with its sizes.
std::optional<std::string> check_calls(const Program &program, Runner &runner,
                                       const std::vector<Call> &calls,
                                       const std::vector<std::vector<Tensor>> &expected,
                                       const Command &launcher = {});

}  // namespace sluice
