#include "passes/program/windows/separable_weights.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

#include "ir/linear.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/simplify.h"
#include "passes/program/windows/slides.h"

namespace sluice {
namespace {

using Weights = std::vector<int64_t>;

/// The window must have this many times the terms of its two passes.
constexpr int64_t least_gain = 2;
/// Products of two of these do not overflow.
constexpr int64_t largest_weight = INT32_MAX;

/// A row for each value of `down`. Empty unless all are constants.
std::vector<Weights> values_of_weight(const Program &program, const Expr &weight,
                                      const ReductionRange &down, const ReductionRange &across) {
  std::vector<Weights> rows;
  for (Int128 j = down.start->value.integer; j < down.end->value.integer; j++) {
    Weights &row = rows.emplace_back();
    for (Int128 i = across.start->value.integer; i < across.end->value.integer; i++) {
      const std::optional<int64_t> value = as_integer(
          simplify(program, substitute(weight, {down.var, across.var}, {integer(j), integer(i)})));
      if (!value || *value < -largest_weight || *value > largest_weight) return {};
      row.push_back(*value);
    }
  }
  return rows;
}

/// The column and the row whose products they are, if there are any.
std::optional<std::pair<Weights, Weights>> factors_of(const std::vector<Weights> &rows) {
  const auto is_nonzero = [](int64_t weight) { return weight != 0; };
  const auto first = std::ranges::find_if(
      rows, [&](const Weights &row) { return std::ranges::any_of(row, is_nonzero); });
  if (first == rows.end()) return std::nullopt;
  Weights across = *first;
  const auto pivot = static_cast<size_t>(std::ranges::find_if(across, is_nonzero) - across.begin());
  const int64_t common =
      std::accumulate(across.begin(), across.end(), int64_t{0}, std::gcd<int64_t, int64_t>) *
      (across[pivot] < 0 ? -1 : 1);
  for (int64_t &weight : across) weight /= common;
  Weights down;
  for (const Weights &row : rows) {
    const int64_t scale = down.emplace_back(row[pivot] / across[pivot]);
    if (!std::ranges::equal(row, across, {}, {}, [&](int64_t weight) { return scale * weight; }))
      return std::nullopt;
  }
  return std::pair(down, across);
}

/// A read of a new table, at the range's variable.
Expr tabled(Program &program, Array table, const Weights &weights, const ReductionRange &range) {
  table.shape = {integer(std::ssize(weights))};
  table.range = Range::between(std::ranges::min(weights), std::ranges::max(weights));
  for (const int64_t weight : weights) table.elements.push_back(integer(weight, table.type)->value);
  const Type type = table.type;
  return read(program.add(std::move(table)), type,
              {to_exact_expr(Linear::of(value_of(range.var)) - range.start->value.integer)});
}

}  // namespace

std::optional<SeparatedTerm> separate_weights(Program &program, const Array &stage, size_t axis,
                                              const Expr &sum, const ReductionRange &across) {
  if (sum->reduction != Reduction::Sum || !is_signed_integer(sum->type) || sum->vars.size() != 2)
    return std::nullopt;
  const ReductionRange down = ranges_of(sum)[sum->vars[0] == across.var ? 1 : 0];
  const int64_t rows = down.count().value_or(0);
  const int64_t columns = across.count().value_or(0);
  if (down.step != 1 || rows > columns * columns || rows * columns < least_gain * (rows + columns))
    return std::nullopt;
  Exprs sliding;
  Exprs weights;
  for (const Expr &factor : terms_of(Op::Mul, sum->args.back()))
    (slides(factor, stage.indices[axis], across.var) ? sliding : weights).push_back(factor);
  if (sliding.empty() || weights.empty()) return std::nullopt;
  Expr weight = join(Op::Mul, weights);
  Invariants along_row;
  along_row.add(across.var);
  if (!along_row.include(weight)) {
    const auto factors = factors_of(values_of_weight(program, weight, down, across));
    if (!factors) return std::nullopt;
    const auto table = [&](const char *suffix) {
      return Array{.kind = Array::Kind::Table,
                   .name = stage.name + suffix,
                   .type = sum->type,
                   .span = sum->span};
    };
    sliding.insert(sliding.begin(), tabled(program, table("_down"), factors->first, down));
    weight = tabled(program, table("_across"), factors->second, across);
  }
  return SeparatedTerm{join(Op::Mul, sliding), weight};
}

}  // namespace sluice
