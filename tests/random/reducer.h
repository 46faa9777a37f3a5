// Makes a failing program small enough to read.
#pragma once

#include <functional>
#include <string>

namespace sluice::testing {

/// Takes out statements, and puts parts of expressions in the place of the whole, for as long as
/// `still_fails`. That must be false for a program that is no longer valid.
std::string reduce_program(std::string source,
                           const std::function<bool(const std::string &)> &still_fails);

}  // namespace sluice::testing
