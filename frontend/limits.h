// How large a program may be. docs/language.md states these.
#pragma once

#include "ir/program.h"

namespace sluice {

constexpr size_t most_source_bytes = size_t{8} << 20;
/// Of expressions, blocks, calls of pipelines, and definitions that need later ones.
constexpr size_t most_nesting = 256;
/// Of a recursion, below the first call.
constexpr size_t most_levels = 64;
/// Of all that the functions of one file are checked for.
constexpr size_t most_instances = 16384;
/// In an array of a `fn`, which a thread has on its stack.
constexpr int64_t most_local_bytes = 4096;
/// In a chain such as `a + b + c`, or one of `else if` or `?:`.
constexpr size_t most_operands = 4096;
/// In a pipeline, with its callees' at each call.
constexpr size_t most_statements = 4096;

/// Throws InputError if `e` would be too large with its calls and repeated operands written out.
void require_workable_size(const Program &program, const Expr &e, const Span &span);
void require_workable_size(const Program &program, const Pipeline &pipeline);

}  // namespace sluice
