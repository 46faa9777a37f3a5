#include "passes/analysis/collisions.h"

#include <llvm/ADT/STLExtras.h>
#include <numeric>

#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/analysis/symbolic.h"

namespace sluice {
namespace {

bool uses_any(const Expr &e, const std::vector<Var> &vars) {
  return std::ranges::any_of(vars, [&](const Var &var) { return uses(e, var); });
}

/// The least or the greatest that `index` can be, if the points' ranges decide that.
std::optional<Linear> extreme_of(const Writes &writes, const Expr &index, bool is_greatest) {
  Linear value = linearize(index);
  for (const ReductionRange &range : llvm::reverse(writes.ranges)) {
    const Int128 slope = value.factor_of(value_of(range.var));
    const Linear end =
        (slope > 0) == is_greatest ? linearize(range.end) - 1 : linearize(range.start);
    value = value + (end - Linear::of(value_of(range.var))) * slope;
  }
  return uses_any(to_wrapping_expr(value), writes.vars) ? std::nullopt : std::optional(value);
}

/// Whether all of one index's values come before all of the other's.
bool precedes(const Writes &writes, const Expr &early, const Expr &late) {
  const std::optional<Linear> last = extreme_of(writes, early, true);
  const std::optional<Linear> first = extreme_of(writes, late, false);
  if (!last || !first) return false;
  Linear gap = *first - *last;
  // A count of points that is clamped at 0 is not clamped if there are any.
  for (const auto &[atom, factor] : Linear(gap).terms) {
    const Expr &count = atom->op == Op::Cast || atom->op == Op::SatCast ? atom->args[0] : atom;
    const auto is_it = [&, &own = atom](const ReductionRange &range) {
      return is_integer_value(range.start, 0) && equal(range.end, own);
    };
    if (count->op == Op::Max && is_integer_value(count->args[1], 0) &&
        std::ranges::any_of(writes.ranges, is_it))
      gap = gap + (exact_value(count->args[0]) - Linear::of(atom)) * factor;
  }
  return gap.is_constant() && gap.constant > 0 && gap.constant < max_extent;
}

}  // namespace

bool Writes::are_own(const Exprs &indices) const {
  if (indices.size() != target.size()) return false;
  for (size_t axis = 0; axis < target.size(); axis++) {
    if (uses_any(target[axis], vars) && linearize(indices[axis]) != linearize(target[axis]))
      return false;
  }
  return true;
}

bool Writes::collide_with(const Program &program, const Expr &read) const {
  if (are_own(read->args)) return false;
  const Array &array = program[read->array];
  for (size_t axis = 0; read->args.size() == target.size() && axis < target.size(); axis++) {
    const bool may_return = !array.borders.empty() && !array.borders[axis].outside;
    if (!may_return && (precedes(*this, read->args[axis], target[axis]) ||
                        precedes(*this, target[axis], read->args[axis])))
      return false;
    const Linear written = linearize(target[axis]);
    const Linear distance = linearize(read->args[axis]) - written;
    if (!distance.is_constant() || distance.constant == 0) continue;
    // A border may bring the read back to what is written.
    if (may_return && (distance.constant > 0 || Ranges(program).of(read->args[axis]).lo < 0))
      continue;
    int64_t spacing = 0;
    for (const auto &[atom, factor] : written.terms) {
      if (uses_any(atom, vars)) spacing = std::gcd(spacing, static_cast<int64_t>(factor));
    }
    if (spacing == 0 || distance.constant % spacing != 0) return false;
  }
  return true;
}

Expr value_at(const ReductionRange &range, const Expr &position) {
  // The product may wrap if the range starts far below 0, but the sum is right.
  const Expr distance = range.step == 1 ? position : make(Op::Mul, {integer(range.step), position});
  if (is_integer_value(range.start, 0))
    return range.step == 1 ? position : make_exact(Op::Mul, distance->args);
  const bool is_exact = range.step == 1 || as_integer(range.start) > 0;
  const Expr offset = is_exact && range.step != 1 ? make_exact(Op::Mul, distance->args) : distance;
  const Exprs terms =
      range.start->op == Op::Constant ? Exprs{offset, range.start} : Exprs{range.start, offset};
  return is_exact ? make_exact(Op::Add, terms) : make(Op::Add, terms);
}

Expr counter_at(const Loop &loop, const Expr &forward) {
  if (!loop.is_reversed) return forward;
  Expr last = make_exact(Op::Sub, {loop.end, integer(1)});
  if (loop.step != 1) {
    const Expr length = make(Op::Sub, {cast(Type::I64, last), cast(Type::I64, loop.start)});
    last = make_exact(
        Op::Sub, {last, cast(Type::I32, make(Op::Mod, {length, integer(loop.step, Type::I64)}))});
  }
  if (is_integer_value(loop.start, 0)) return make_exact(Op::Sub, {last, forward});
  return make(Op::Sub, {last, make(Op::Sub, {forward, loop.start})});
}

}  // namespace sluice
