#include "passes/gpu/thread_point.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/symbolic.h"

namespace sluice {

namespace {

using Role = StepAxis::Role;

/// `value >= 0`, with an index alone on its side where it is below something.
Expr condition_for(const Linear &value, const Linear::Term &index) {
  if (index.factor != -1 || value.constant < 0 ||
      std::ranges::count_if(
          value.terms, [](const Linear::Term &term) { return term.factor < 0; }) > 1)
    return nonnegative_condition(value);
  const Expr end = to_expr(value + Linear::of(index.atom) + 1);
  return make(Op::Lt, {cast(end->type, index.atom), end});
}

/// The channels of a point's totals lie side by side.
Expr place_of_total(const Step &totals, const Expr &read, Expr slot) {
  for (const StepAxis &axis : totals.axes) {
    if (axis.role == Role::Fixed)
      slot = to_exact_expr(linearize(slot) * (axis.halo() + 1) +
                           linearize(read->args[totals.position_of(axis)]));
  }
  return slot;
}

}  // namespace

int64_t origin_of(const Step &step, const StepAxis &axis) {
  return axis.role == Role::Column ? step.origin : axis.lo;
}

Expr ThreadPoint::locate(const Expr &root) const {
  return rewrite(root, [this](const Expr &e) {
    if (e->op == Op::Load) return cast(e->type, builder.element_in_memory(e->array, e->args));
    if (e->op != Op::Read) return e;
    const Step &staged = *builder.group().staging(e->array);
    const Declaration &memory = builder.staging_of(e->array);
    if (memory.dimensions.empty()) return cast(e->type, value_of(memory.var));
    if (staged.is_queue) return cast(e->type, element(memory.var, {age_in_queue(staged, e), slot}));
    const auto place = [&](const StepAxis &axis, const Expr &index) {
      return subscript(staged, axis, index);
    };
    return cast(e->type, element(memory.var, staged.initial ? Exprs{place_of_total(staged, e, slot)}
                                                            : builder.staged_subscripts(
                                                                  e->array, e->args, place)));
  });
}

Expr ThreadPoint::age_in_queue(const Step &queue, const Expr &read) const {
  const StepAxis &slices = *builder.group().marched_axis(queue);
  const StepAxis &own = *builder.group().marched_axis(step);
  const Linear distance =
      linearize(read->args[queue.position_of(slices)]) - Linear::of(value_of(own.var));
  return to_exact_expr(distance + (own.hi - slices.hi + queue.ring - 1));
}

Linear ThreadPoint::tile_begin(const Step &of, const StepAxis &axis) const {
  const Expr start = builder.tile_start(axis.along);
  const Linear zoomed = axis.zoom < 0 ? Linear::of(make(Op::Div, {start, integer(1 << -axis.zoom)}))
                                      : Linear::of(start) * (1 << axis.zoom);
  return zoomed + origin_of(of, axis);
}

Expr ThreadPoint::subscript(const Step &staged, const StepAxis &axis, const Expr &index) const {
  const std::optional<Offset> offset = scaled_offset_of(step, index);
  if (!offset || offset->axis == nullptr || !places.contains(axis.along))
    return to_exact_expr(linearize(index) - tile_begin(staged, axis));
  // Every tile starts at a multiple of any divisor here, so its start drops out.
  const Expr position = plus(places.at(axis.along), origin_of(step, *offset->axis));
  const Expr moved = rewrite(substitute(index, {offset->axis->var}, {position}), [](const Expr &e) {
    const bool divides = e->op == Op::Div || e->op == Op::Shr;
    return divides ? with_args(e, {to_exact_expr(linearize(e->args[0])), e->args[1]}) : e;
  });
  return to_exact_expr(linearize(moved) - origin_of(staged, axis));
}

std::vector<Linear> ThreadPoint::needed(const StepAxis &axis, const Linear &least,
                                        const Linear &most) const {
  std::vector<Linear> conditions;
  if (origin_of(step, *step.axis_along(axis.along)) < axis.first)
    conditions.push_back(least - axis.first);
  conditions.push_back(linearize(axis.end) - 1 - most);
  return conditions;
}

std::vector<const StepAxis *> ThreadPoint::shared_axes() const {
  std::vector<const StepAxis *> axes;
  for (const NestLoop &loop : step.loops) {
    if (loop.mapping == Mapping::Threads && step.axes[loop.axis].is_tiled())
      axes.push_back(&step.axes[loop.axis]);
  }
  return axes;
}

Block ThreadPoint::over_channels(const Expr &e, Block body) const {
  for (const StepAxis &axis : llvm::reverse(step.axes)) {
    if (axis.role == Role::Fixed && uses(e, axis.var))
      body = {unrolled_loop(axis.var, std::move(body))};
  }
  return body;
}

Expr all_nonnegative(const std::vector<Linear> &values) {
  std::vector<Linear> strictest;
  for (const Linear &value : values) {
    if (value.is_constant() && value.constant >= 0) continue;
    const auto alike = std::ranges::find_if(
        strictest, [&](const Linear &known) { return (known - value).is_constant(); });
    if (alike == strictest.end()) {
      strictest.push_back(value);
    } else {
      alike->constant = std::min(alike->constant, value.constant);
    }
  }
  // Each index has its lower bound, and then its upper.
  std::vector<Expr> indices;
  std::multimap<std::pair<ptrdiff_t, bool>, Expr> ordered;
  for (const Linear &value : strictest) {
    const auto index = std::ranges::find_if(
        value.terms, [](const Linear::Term &term) { return !is_entry_value(term.atom); });
    const Linear::Term term = index == value.terms.end() ? Linear::Term{integer(0)} : *index;
    add_unique(indices, term.atom);
    const auto known =
        std::ranges::find_if(indices, [&](const Expr &e) { return equal(e, term.atom); });
    ordered.emplace(std::pair(known - indices.begin(), term.factor < 0),
                    condition_for(value, term));
  }
  Exprs tests;
  llvm::append_range(tests, llvm::make_second_range(ordered));
  return tests.empty() ? nullptr : join(Op::And, tests);
}

For unrolled_loop(const Var &counter, const Expr &end, Block body) {
  For loop =
      counted_loop(counter, integer(static_cast<int64_t>(counter->range.lo)), end, std::move(body));
  loop.hint = For::Hint::Unroll;
  return loop;
}

For unrolled_loop(const Var &counter, Block body) {
  return unrolled_loop(counter, integer(static_cast<int64_t>(counter->range.hi) + 1),
                       std::move(body));
}

For in_turns(const KernelBuilder &builder, const Var &turn, const Var &number, const Expr &count,
             Block body) {
  const auto shares = static_cast<int64_t>(range_of_entry(count).hi);
  Block each;
  declare(each, number,
          make_exact(Op::Add,
                     {make_exact(Op::Mul, {value_of(turn), builder.threads()}), thread_index()}));
  add_if(each, builder.shares_evenly(shares) ? nullptr : make(Op::Lt, {value_of(number), count}),
         std::move(body));
  return unrolled_loop(turn, builder.turns_for(shares), std::move(each));
}

Var turn_counter(const KernelBuilder &builder, const Expr &count) {
  const auto shares = static_cast<int64_t>(range_of_entry(count).hi);
  return make_counter("turn", 0, llvm::divideCeilSigned(shares, builder.least_threads()) - 1);
}

For shared_out(const KernelBuilder &builder, const std::vector<StepAxis> &axes, Block body) {
  std::vector<StepAxis> fixed = axes;
  std::erase_if(fixed, [](const StepAxis &axis) { return axis.role != Role::Fixed; });
  int64_t points = 1;
  for (const StepAxis &axis : fixed) points *= axis.halo() + 1;
  const Var point = fixed.size() == 1 ? fixed[0].var : count_variable("point");
  Block indices;
  Linear rest = Linear::of(value_of(point));
  int64_t inner = points;
  for (const StepAxis &axis : fixed) {
    inner /= axis.halo() + 1;
    if (axis.var == point) continue;
    const Expr within = to_exact_expr(rest);
    const Expr index =
        inner == 1 ? within
        : rest.terms.size() == 1
            ? make(Op::Div, {within, integer(inner)})
            : make(Op::Div, {declare(indices, count_variable("rest"), within), integer(inner)});
    rest = rest - Linear::of(declare(indices, axis.var, index)) * inner;
  }
  body.insert(body.begin(), indices.begin(), indices.end());
  return counted_loop(point, thread_index(), integer(points), std::move(body), builder.threads());
}

}  // namespace sluice
