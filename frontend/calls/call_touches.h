// The elements that one host call touches, given its arguments.
#pragma once

#include "frontend/c_import/imports.h"
#include "ir/program.h"

namespace sluice {

/// Of the argument at `position`, which is an array of `shape` or a part of one. Throws, at `span`,
/// if the function reaches before its start.
std::vector<Touch> touches_of(const CFunction &function, const HostCall &call, size_t position,
                              const Exprs &shape, const Program &program, const Span &span);

}  // namespace sluice
