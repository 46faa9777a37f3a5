// Each addition to an f32 total rounds, so after thousands of them the total has drifted. Lowering
// marks the additions of such a sum, and protect_long_sums makes up for their rounding.
#pragma once

#include "ir/program.h"

namespace sluice {

/// A long sum adds chunks of this many in plain f32, and takes care only of their sum.
constexpr int64_t most_chunk_terms = 64;

/// The points of a reduction, in another order: `within` runs inside `chunks`.
struct Chunks {
  std::vector<ReductionRange> chunks;
  std::vector<ReductionRange> within;
};
/// Each chunk has at most `most_terms` points.
Chunks in_chunks(const Expr &reduction, int64_t most_terms);

/// The end of the chunk that starts at `first`.
Expr chunk_end(const Var &first, const Expr &end, int64_t stride);

}  // namespace sluice
