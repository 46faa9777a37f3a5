#include "passes/analysis/offsets.h"

#include <bit>

#include "ir/linear.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

constexpr int most_zoom = 2;
constexpr int64_t widest_block = 16;

std::optional<int> exponent_of(Int128 factor) {
  if (factor < 1 || factor > 1 << most_zoom || !std::has_single_bit(static_cast<unsigned>(factor)))
    return std::nullopt;
  return std::countr_zero(static_cast<unsigned>(factor));
}

/// If `e` divides by a small power of two, which.
std::optional<int> shift_of(const Expr &e) {
  if (e->op != Op::Div && e->op != Op::Shr) return std::nullopt;
  const int64_t amount = as_integer(e->args[1]).value_or(0);
  if (e->op == Op::Div) return exponent_of(amount);
  return amount > 0 && amount <= most_zoom ? std::optional(static_cast<int>(amount)) : std::nullopt;
}

std::optional<Offset> linear_offset(const Step &step, Linear rest) {
  Offset offset;
  for (const StepAxis &axis : step.axes) {
    const Int128 factor = rest.factor_of(value_of(axis.var));
    const std::optional<int> zoom = exponent_of(factor);
    if (axis.role == Role::Fixed || offset.axis != nullptr || !zoom ||
        (*zoom != 0 && !axis.is_tiled()))
      continue;
    offset = {.axis = &axis, .zoom = *zoom};
    rest = rest - Linear::of(value_of(axis.var)) * factor;
  }
  const auto counts = [](const Linear::Term &term) {
    return term.atom->op == Op::Variable && term.atom->vars[0]->is_counter;
  };
  if (!std::ranges::all_of(rest.terms, counts)) return std::nullopt;
  const Range range = rest.range();
  if (!range.within(Range::between(-farthest_offset, farthest_offset))) return std::nullopt;
  offset.lo = static_cast<int64_t>(range.lo);
  offset.hi = static_cast<int64_t>(range.hi);
  return offset;
}

int64_t index_at(int64_t position, int64_t shift, int zoom) {
  return zoom < 0 ? (position + shift) >> -zoom : position * (1 << zoom) + shift;
}

}  // namespace

Expr plus(const Expr &e, int64_t offset) {
  return offset == 0 ? e : to_exact_expr(linearize(e) + offset, e->type);
}

int64_t Offset::least_at(int64_t position) const { return index_at(position, lo, zoom); }

int64_t Offset::most_at(int64_t position) const { return index_at(position, hi, zoom); }

Expr Offset::end() const {
  if (zoom == 0) return plus(axis->end, hi);
  if (zoom > 0) return to_exact_expr((linearize(axis->end) - 1) * (1 << zoom) + hi + 1);
  const int64_t divisor = int64_t{1} << -zoom;
  return fold(make(Op::Div, {plus(axis->end, hi + divisor - 1), integer(divisor)}));
}

std::optional<Offset> scaled_offset_of(const Step &step, const Expr &index) {
  const Linear linear = linearize(index);
  for (const auto &[atom, factor] : linear.terms) {
    const std::optional<int> shift = shift_of(atom);
    if (!shift || factor != 1) continue;
    // What is added after the division may as well be added, multiplied, before it.
    std::optional<Offset> offset =
        linear_offset(step, linearize(atom->args[0]) + (linear - Linear::of(atom)) * (1 << *shift));
    if (!offset || offset->axis == nullptr || !offset->axis->is_tiled() || offset->zoom != 0)
      return std::nullopt;
    offset->zoom = -*shift;
    return offset;
  }
  return linear_offset(step, linear);
}

std::optional<BlockOffset> block_offset_of(const Step &step, const Expr &index) {
  const Linear linear = linearize(index);
  for (const auto &[atom, size] : linear.terms) {
    if (atom->op != Op::Div && atom->op != Op::Shr) continue;
    if (size < 2 || size > widest_block || !std::has_single_bit(static_cast<unsigned>(size)) ||
        as_integer(atom->args[1]) !=
            (atom->op == Op::Div ? size : std::countr_zero(static_cast<unsigned>(size))))
      continue;
    const std::optional<Offset> point = offset_of(step, atom->args[0]);
    const std::optional<Offset> rest = linear_offset(step, linear - Linear::of(atom) * size);
    if (point && point->axis != nullptr && point->axis->is_tiled() && point->axis->zoom == 0 &&
        is_ref(atom->args[0], point->axis->var) && rest && rest->axis == nullptr)
      return BlockOffset{point->axis, static_cast<int64_t>(size), rest->lo, rest->hi};
  }
  return std::nullopt;
}

std::optional<Offset> offset_of(const Step &step, const Expr &index) {
  const std::optional<Offset> offset = scaled_offset_of(step, index);
  return offset && offset->zoom == 0 ? offset : std::nullopt;
}

}  // namespace sluice
