// Expressions that are known when a call begins.
#pragma once

#include "ir/linear.h"
#include "ir/program.h"

namespace sluice {

/// Replaces scalar stages and calls by their definitions, and computes what is constant.
Expr expand(const Program &program, const Expr &e);
/// `e` in terms of constants, sizes and `in` scalars, or null if it needs more.
Expr as_entry_value(const Program &program, const Expr &e);
/// Like as_entry_value, but throws, naming the `role` of `e`.
Expr entry_value(const Program &program, const Expr &e, const Span &span, std::string_view role);

}  // namespace sluice
