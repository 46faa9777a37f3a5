#include "frontend/slices.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <numeric>

#include "frontend/entry_values.h"
#include "ir/value_ranges.h"

namespace sluice {
namespace {

/// `to - from`, where what is not known on entry may cancel.
Expr distance(const Program &program, const Expr &from, const Expr &to) {
  return to_wrapping_expr(linearize(expand(program, to)) - linearize(expand(program, from)));
}

}  // namespace

Expr extent_of(const ReductionRange &range, const Program &program, const Span &span) {
  Expr length = entry_value(program, distance(program, range.start, range.end), span,
                            "the length of a slice");
  if (range_of_entry(length).lo < 0) length = fold(make(Op::Max, {length, integer(0)}));
  if (range.step == 1) return length;
  return fold(
      make(Op::Div, {to_wrapping_expr(linearize(length) + (range.step - 1)), integer(range.step)}));
}

std::optional<Slice> slice_in(const ast::Expr &e, Scope &scope) {
  using Kind = ast::Expr::Kind;
  if (e.kind != Kind::Name && e.kind != Kind::Subscript) return std::nullopt;
  const auto *symbol = std::get_if<ArraySymbol>(&scope.resolve(e.name));
  if (symbol == nullptr) return std::nullopt;
  if (scope.program()[symbol->id].is_shapeless())
    throw InputError(
        Code::NeedsShape, e.span,
        fmt::format("'{}' has no shape, so it cannot be passed; give each index an extent",
                    e.name.text));
  Slice slice{.name = e.name, .span = e.span};
  if (e.kind == Kind::Name) return slice;

  const Exprs shape = scope.program()[symbol->id].shape;
  scope.require_index_count(e.name.text, shape.size(), e.args.size(), e.span);
  bool is_whole = true;
  for (const auto &[index, extent] : llvm::zip(e.args, shape)) {
    Slice::Axis axis{.range = {.start = integer(0), .end = extent},
                     .is_fixed = index.kind != Kind::Range};
    ReductionRange &range = axis.range;
    if (axis.is_fixed) {
      range.start = scope.position(index, "an index");
      range.end = to_wrapping_expr(linearize(range.start) + 1);
    } else if (!index.args.empty()) {
      range = scope.range(index);
    }
    is_whole = is_whole && !axis.is_fixed && range.step == 1 && is_integer_value(range.start, 0) &&
               equal(range.end, extent);
    slice.axes.push_back(std::move(axis));
  }
  if (is_whole) slice.axes.clear();
  return slice;
}

Exprs shape_of(const Slice &slice, Scope &scope, Builder &builder) {
  const Exprs &whole = builder.program[slice.symbol(scope).id].shape;
  if (slice.is_whole()) return whole;
  Exprs shape;
  for (const auto &[axis, extent] : llvm::zip(slice.axes, whole)) {
    const ReductionRange &range = axis.range;
    if (axis.is_fixed) continue;
    const bool is_whole =
        range.step == 1 && is_integer_value(range.start, 0) && equal(range.end, extent);
    shape.push_back(is_whole ? extent : extent_of(range, builder.program, slice.span));
  }
  builder.require_extents(shape, "a slice of " + slice.name.text, slice.span);
  return shape;
}

Expr are_disjoint(const Slice &a, const Slice &b, const Program &program) {
  Exprs ways;
  bool is_certain = false;
  const auto add_if_no_later = [&](const Expr &first, const Expr &second) {
    const Expr gap = distance(program, first, second);
    if (!is_entry_value(gap)) return;
    const Range range = range_of_entry(gap);
    is_certain = is_certain || range.lo >= 0;
    if (range.hi >= 0) add_unique(ways, make(Op::Ge, {gap, integer(0)}));
  };
  for (const auto &[left, right] : llvm::zip(a.axes, b.axes)) {
    const ReductionRange &one = left.range;
    const ReductionRange &other = right.range;
    const std::optional<int64_t> offset = as_integer(distance(program, one.start, other.start));
    is_certain = is_certain || (offset && *offset % std::gcd(one.step, other.step) != 0);
    if (equal(one.start, other.start)) continue;
    add_if_no_later(one.end, other.start);
    add_if_no_later(other.end, one.start);
  }
  return is_certain || ways.empty() ? integer(is_certain ? 1 : 0, Type::Bool) : join(Op::Or, ways);
}

ArrayId define_slice(Array copy, const Slice &slice, ArrayId from, Builder &builder) {
  if (slice.is_whole()) return builder.define_copy(std::move(copy), from);
  copy.indices = implicit_indices(copy.shape.size());
  Exprs point;
  auto index = copy.indices.begin();
  for (const auto &[range, is_fixed] : slice.axes) {
    point.push_back(is_fixed ? range.start
                             : to_wrapping_expr(Linear::of(value_of(*index++)) * range.step +
                                                linearize(range.start)));
  }
  copy.definition = located_read(builder.program, from, point, Op::Load, slice.span);
  return builder.define(std::move(copy));
}

ArrayId replace_slice(ArrayId base, const Slice &slice, ArrayId from, Builder &builder) {
  if (slice.is_whole()) return builder.define_copy(builder.next_version(base), from);
  const std::vector<Var> unnamed = implicit_indices(slice.axes.size());
  std::vector<ReductionRange> ranges;
  Exprs point;
  Exprs source_point;
  for (const auto &[axis, index] : llvm::zip(slice.axes, unnamed)) {
    if (axis.is_fixed) {
      point.push_back(axis.range.start);
      continue;
    }
    ReductionRange &range = ranges.emplace_back(axis.range);
    range.var =
        Ranges(builder.program).counter_for(index->name, range.start, range.end, range.step);
    point.push_back(value_of(range.var));
    const Expr offset = to_wrapping_expr(Linear::of(point.back()) - linearize(range.start));
    source_point.push_back(range.step == 1 ? offset : make(Op::Div, {offset, integer(range.step)}));
  }
  Array next = builder.next_version(base, Array::Kind::Update);
  const Expr value = located_read(builder.program, from, source_point, Op::Load, slice.span);
  next.base = base;
  next.definition = reduce(Reduction::Each, ranges,
                           store(Op::Store, point, value, Reduction::Each, slice.span), slice.span);
  return builder.define(std::move(next));
}

}  // namespace sluice
