// Indices whose differences from lane to lane are known when compiling, such as x / 4 * 5 + x % 4.
#pragma once

#include "passes/hvx/access.h"

namespace sluice::hvx {

/// In round v, lane i has `start` + `advance` * v + `offsets[i]`.
struct Pattern {
  Linear start;
  int64_t advance = 0;
  std::vector<int64_t> offsets;
};

/// `index` as a sum, with each varying variable that is one spelt out.
Linear spelt_out(Values &values, const Expr &index);
/// `lane` is the variable for a point's place among the `points` of a round.
std::optional<Pattern> pattern_of(Values &values, const Frame &frame, const Var &lane,
                                  int64_t points, const Expr &index);

}  // namespace sluice::hvx
