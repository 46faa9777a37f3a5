// Whether a target's results are among those that rounding allows.
#pragma once

#include "driver/run/runner.h"
#include "ir/reference/expectation.h"

namespace sluice {

/// Describes the first element that differs in the outputs of the last pipeline of `program`.
std::optional<std::string> first_difference(const Program &program, const Expectation &expected,
                                            const std::vector<Tensor> &actual);

/// Runs each call in turn dense and padded, and describes the first difference with its sizes.
/// It passes over a call whose course rounding can change.
std::optional<std::string> check_calls(const Program &program, Runner &runner,
                                       const std::vector<Call> &calls,
                                       const std::vector<Expectation> &expected,
                                       const Command &launcher = {});

/// How many elements are so far from `ref`'s that, though rounding allows it, they may be wrong.
int64_t count_far(const Tensor &expected, const Tensor &actual);

/// `text`, followed by the call's sizes and scalars.
std::string with_entry_values(const std::string &text, const EntryValues &entry);

}  // namespace sluice
