#include "passes/program/partial_stages.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/reference/interpreter.h"
#include "passes/analysis/symbolic.h"

namespace sluice {
namespace {

constexpr int64_t large_size = 1 << 20;
constexpr int64_t small_size = 32;
constexpr int64_t least_extent = 1024;

/// Whether `read` stays short, however large `extent` is.
bool is_part(const Interval &read, const Expr &extent) {
  EntryValues values;
  for_each_node(tuple({extent, read.lo, read.hi}), [&](const Expr &e) {
    if (e->op == Op::Variable)
      values[e->vars[0]] =
          scalar_from_integer(e->type, uses(extent, e->vars[0]) ? large_size : small_size);
  });
  const auto value = [&](const Expr &e) { return evaluate_entry(e, values).integer; };
  return value(extent) >= least_extent && value(read.hi) - value(read.lo) < value(extent) / 16;
}

/// The elements that the indices of `read` lead to.
Interval inside(const Interval &read, const Expr &extent, Op border, const Prover &prover) {
  const Linear last = exact_value(extent) - 1;
  if (border == Op::WrapIndex) return {integer(0), to_expr(last)};
  Linear lo = exact_value(read.lo);
  Linear hi = exact_value(read.hi);
  if (border == Op::MirrorIndex || border == Op::ReflectIndex) {
    const Linear turned = last * 2 - hi;
    hi = prover.max(hi, lo * -1);
    lo = prover.min(lo, turned);
  }
  const auto clamped = [&](const Linear &index) {
    return to_expr(prover.min(prover.max(index, {}), last));
  };
  return {clamped(lo), clamped(hi)};
}

}  // namespace

void PartialStages::narrow(ArrayId id, const AccessChecker::Demand &demand) {
  Array &stage = program_[id];
  if (!demand.is_one_box || llvm::none_of(llvm::zip(demand.box, stage.shape), [](const auto &axis) {
        return std::apply(is_part, axis);
      }))
    return;
  stage.region = demand.box;
  stage.needed_by = demand.counts;
  if (!stage.borders.empty()) {
    bordered_[id] = stage;
    for (const Expr &extent : stage.shape) add_unique(stage.needed_by, extent);
    const Prover prover(stage.needed_by);
    for (auto [read, extent, border] : llvm::zip(stage.region, stage.shape, stage.borders))
      read = inside(read, extent, border.mode, prover);
  }
  stage.shape.clear();
  stage.borders.clear();
}

void PartialStages::apply_borders(Body &body) {
  if (bordered_.empty()) return;
  const auto with_border = [&](const Expr &e) {
    if (e->op != Op::Read || !bordered_.contains(e->array)) return e;
    const Array &stage = bordered_.at(e->array);
    Exprs indices = e->args;
    for (auto [index, extent, border] : llvm::zip(indices, stage.shape, stage.borders)) {
      if (!border.outside) index = make(border.mode, {index, extent});
    }
    Expr value = with_args(e, indices);
    for (size_t axis = indices.size(); axis-- > 0;) {
      if (const Expr &outside = stage.borders[axis].outside)
        value =
            make({.op = Op::Select,
                  .type = e->type,
                  .args = {make(Op::Inside, {indices[axis], stage.shape[axis]}), value, outside},
                  .guards = true});
    }
    return value;
  };
  rewrite_body(program_, body, [&](const Expr &root) { return rewrite(root, with_border); });
}

}  // namespace sluice
