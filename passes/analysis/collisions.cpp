#include "passes/analysis/collisions.h"

#include <numeric>

#include "ir/linear.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

bool uses_any(const Expr &e, const std::vector<Var> &vars) {
  return std::ranges::any_of(vars, [&](const Var &var) { return uses(e, var); });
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
    const Linear written = linearize(target[axis]);
    const Linear distance = linearize(read->args[axis]) - written;
    if (!distance.is_constant() || distance.constant == 0) continue;
    // A border may bring the read back to what is written.
    if (!array.borders.empty() && !array.borders[axis].outside &&
        (distance.constant > 0 || Ranges(program).of(read->args[axis]).lo < 0))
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
