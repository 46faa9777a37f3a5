// A reduction's loops go around a block of points, whose totals stay in registers. Points that read
// the same element then load it once.
#pragma once

#include "ir/kernel.h"

namespace sluice {

struct RegisterBlock {
  /// Its extents, and the counters of the loops along them.
  Exprs dimensions;
  Exprs point;
  /// Puts statements in those loops, after the point's indices.
  std::function<For(Block)> at_each_point;
  /// How many terms of a long sum stay in registers at a time.
  int64_t chunk_terms = 0;
  /// Whether the loops that add such a chunk to the totals are unrolled too.
  bool unrolls_flush = true;
  /// Whether a sum that turns out to be short does without those totals.
  bool tests_length = false;
};

/// The reductions in `value` that the plan puts around a block. They share their loops, so a search
/// is alone.
Exprs reductions_around_block(const Expr &value);
/// Appends those loops, and returns `value` with the point's totals in their places.
Expr reduce_in_block(const Program &program, const Expr &value, const RegisterBlock &registers,
                     const Rewriter &locate, Block &block);

}  // namespace sluice
