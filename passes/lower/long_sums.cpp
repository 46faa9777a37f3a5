#include "passes/lower/long_sums.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>

#include "ir/kernel.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

/// Short ranges move inside a chunk only while it keeps this many values of the long one.
constexpr int64_t least_chunk = 8;

}  // namespace

Expr chunk_end(const Var &first, const Expr &end, int64_t stride) {
  const Expr next = next_value(first, end, stride);
  return next->op == Op::Add ? make(Op::Min, {next, end}) : next;
}

Chunks in_chunks(const Expr &reduction, int64_t most_terms) {
  Chunks result{.chunks = ranges_of(reduction)};
  auto &[outer, inner] = result;
  int64_t room = most_terms;
  const auto take_short_ranges = [&](int64_t least_room, const Expr &bounds) {
    while (!outer.empty()) {
      const int64_t count = std::max<int64_t>(outer.back().count().value_or(max_extent), 1);
      if (room / count < least_room || uses(bounds, outer.back().var)) return;
      room /= count;
      inner.insert(inner.begin(), outer.back());
      outer.pop_back();
    }
  };
  take_short_ranges(1, tuple({}));
  if (outer.empty() || room < least_chunk || outer.back().step > INT32_MAX / most_terms)
    return result;
  const ReductionRange whole = outer.back();
  outer.pop_back();
  inner.insert(inner.begin(), whole);
  take_short_ranges(least_chunk, tuple({whole.start, whole.end}));
  const auto stride =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(room))) * whole.step;
  const Var first = make_var(whole.var->name + "_first", Type::I32, whole.var->range);
  outer.push_back({first, whole.start, whole.end, stride});
  *std::ranges::find(inner, whole.var, &ReductionRange::var) = {
      whole.var, value_of(first), chunk_end(first, whole.end, stride), whole.step};
  return result;
}

}  // namespace sluice
