// How much work an expression is, in simple operations, and what its reductions allow.
#pragma once

#include "ir/program.h"

namespace sluice {

/// A sum that is known to have no more terms than this is plain throughout.
constexpr int64_t most_plain_terms = 256;

/// The work of computing `e` once.
double work_of(const Program &program, const Expr &e);
/// The same without that of its arguments, for a node that is no loop.
double own_work_of(const Program &program, const Expr &e);
/// How many points a shape has at everyday sizes.
double typical_points(const Exprs &shape);

/// Whether a range has so many points, or may have, that threads do well to share it.
bool is_long(const ReductionRange &range);
bool has_long_reduction(const Expr &e);
/// Whether a Reduce node is a sum of f32 that may drift, and may be reordered.
bool is_long_sum(const Program &program, const Expr &reduction);
/// The same for a sum of that many terms.
bool is_long_sum(const Program &program, Type type, long double terms);
/// Whether a Reduce node's result depends on the order of its terms, and must be the reference's.
bool must_keep_order(const Program &program, const Expr &reduction);
/// Whether `e` has a sum or a product of floats, whose order a kernel's shape could change.
bool depends_on_order(const Program &program, const Expr &e);

}  // namespace sluice
