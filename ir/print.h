// The IR as text, close to the .pipe language. For messages, reports and `--dump-ir`.
#pragma once

#include <string>

#include "ir/kernel.h"

namespace sluice {

std::string to_string(const Program &program, const Expr &e);
/// An expression of entry values as a user would write it, without the casts that widen it.
std::string describe(const Expr &e, const Program &program = {});
/// For example "[H, W / 2]".
std::string describe_shape(const Exprs &shape);

// The whole of each phase.

std::string to_string(const Program &program);
std::string to_string(const Planned &planned, const Target &target);
std::string to_string(const Module &module);

}  // namespace sluice
