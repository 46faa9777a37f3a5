// How a block's threads share out the points of a step, and what each does at one.
#pragma once

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/analysis/footprint.h"
#include "passes/gpu/lower_run.h"
#include "passes/gpu/thread_point.h"

namespace sluice {

Expr scaled_by(const Expr &e, int64_t factor);
/// The loops over a thread's own block of points, if it has one.
std::vector<NestLoop> block_loops(const Step &step);

/// What a thread does at one point of a step, or at one run.
class Visit {
 public:
  Visit(KernelBuilder &builder, const Step &step, Expr of_point)
      : point(builder, step), value(std::move(of_point)), step_(step) {}

  /// The index of the point, or of the run's first.
  [[nodiscard]] const Var &variable_of(const StepAxis &axis) const {
    return axis.role == StepAxis::Role::Column && first_ ? first_ : axis.var;
  }

  void declare_index(const StepAxis &axis, Block &block) const {
    const Linear begin = point.tile_begin(step_, axis);
    declare(block, variable_of(axis),
            to_exact_expr(begin - begin.constant + linearize(point.places.at(axis.along)) +
                          begin.constant));
  }

  /// Conditions for the thread's point to be needed along `axis`.
  [[nodiscard]] std::vector<Linear> needed(const StepAxis &axis) const {
    const Linear index = Linear::of(value_of(variable_of(axis)));
    return point.needed(axis, index, index);
  }

  /// Returns whether the point is needed, or null if it always is.
  Expr declare_indices(Block &block) const {
    std::vector<Linear> conditions;
    for (const StepAxis *axis : step_.stored_axes()) {
      if (!axis->is_tiled() || !point.places.contains(axis->along)) continue;
      declare_index(*axis, block);
      llvm::append_range(conditions, needed(*axis));
    }
    return all_nonnegative(conditions);
  }

  /// `is_needed` may be null.
  void compute(const Expr &is_needed, Block &block) {
    const Group &group = point.builder.group();
    const bool is_staged = group.is_staged(step_);
    if (first_) {
      run_ = lower_run(point, value, first_);
      return add_if(block, is_staged ? nullptr : is_needed, std::move(run_.body));
    }
    const auto at_point = [&](const Expr &own) {
      return point.builder.compute_point(step_, own,
                                         [&](const Expr &e) { return point.locate(e); });
    };
    const Array &array =
        point.builder.program()[step_.arrays.empty() ? group.result : step_.arrays[0]];
    // With one store, and no branch around it, a load need not wait for the one before.
    if (step_.is_operand && is_needed)
      return llvm::append_range(block, at_point(make({.op = Op::Select,
                                                      .type = value->type,
                                                      .args = {is_needed, value, filler_for(array)},
                                                      .guards = true})));
    // Runs and blocks read their tiles with no test.
    const bool must_fill =
        is_staged && !step_.initial &&
        (step_.is_queue || std::ranges::any_of(uses_of(group, step_.arrays[0]), [](const Use &use) {
           return use.step->run() > 1 || !block_loops(*use.step).empty();
         }));
    add_if(block, is_needed, at_point(value), must_fill ? at_point(filler_for(array)) : Block());
  }

  /// Declares whether what the runs ask of their points holds for the whole tile.
  void declare_interior(Block &block) const {
    if (!run_.is_interior) return;
    std::vector<Linear> conditions = run_.inside;
    for (Linear &condition : conditions) {
      for (const StepAxis &axis : step_.axes) {
        if (!axis.is_tiled() || !point.places.contains(axis.along)) continue;
        const Expr index = value_of(variable_of(axis));
        const Int128 slope = condition.factor_of(index);
        const Linear last =
            linearize(points_along(axis)) - (axis.role == StepAxis::Role::Column ? step_.run() : 1);
        condition = condition + (point.tile_begin(step_, axis) + (slope < 0 ? last : Linear()) -
                                 Linear::of(index)) *
                                    slope;
        if (uses(to_expr(condition), index->vars[0]))
          return void(declare(block, run_.is_interior, integer(0, Type::Bool)));
      }
    }
    declare(block, run_.is_interior, all_nonnegative(conditions));
  }

  [[nodiscard]] Expr points_along(const StepAxis &axis) const {
    return point.builder.staged_extent(step_, axis);
  }

  ThreadPoint point;
  Expr value;

 private:
  const Step &step_;
  Var first_ =
      step_.run() == 1
          ? nullptr
          : make_var(
                point.builder.own_name("first", "first_column"), Type::I32,
                {static_cast<long double>(step_.origin),
                 std::min<long double>(
                     step_.axis(StepAxis::Role::Column)->var->range.hi + step_.width, INT32_MAX)});
  LoweredRun run_;
};

/// How a step's points are cut up for the threads: into shares, or with `is_single` into points.
class Shares {
 public:
  Shares(Visit &visit, bool is_single)
      : visit_(visit), axes_(visit.point.shared_axes()), is_single_(is_single) {}

  /// How many a tile has along the axes from `first` on.
  [[nodiscard]] Expr count(size_t first = 0) const {
    Expr points;
    int64_t share = 1;
    for (const StepAxis *axis : llvm::drop_begin(axes_, first)) {
      Expr own = visit_.points_along(*axis);
      if (is_ragged(*axis)) {
        own = make(Op::Div, {plus(own, share_of(*axis) - 1), integer(share_of(*axis))});
      } else {
        share *= share_of(*axis);
      }
      points = points ? fold(make_exact(Op::Mul, {points, own})) : own;
    }
    return !points ? integer(1) : share == 1 ? points : make(Op::Div, {points, integer(share)});
  }

  /// Whether the last share along the axis reaches past the tile.
  [[nodiscard]] bool is_ragged(const StepAxis &axis) const {
    return static_cast<int64_t>(range_of_entry(visit_.points_along(axis)).hi) % share_of(axis) != 0;
  }

  /// Declares where the `number`th starts.
  void declare_places(const Expr &number, Block &block) const {
    Expr rest = number;
    for (const auto &[i, axis] : llvm::enumerate(axes_)) {
      const int64_t share = share_of(*axis);
      const std::string word = word_for(*axis);
      Expr index = rest;
      if (i + 1 < axes_.size()) {
        if (i > 0) rest = place("rest", rest, block);
        index =
            place(word + (share == 1 ? "" : "_group"), make(Op::Div, {rest, count(i + 1)}), block);
        rest = remainder_after(rest, index, count(i + 1));
      }
      visit_.point.places[axis->along] = index->op == Op::Variable && share == 1
                                             ? index
                                             : place(word, scaled_by(index, share), block);
    }
  }

 private:
  [[nodiscard]] std::string word_for(const StepAxis &axis) const {
    if (axis.role != StepAxis::Role::Plane)
      return axis.role == StepAxis::Role::Row ? "row" : "column";
    const Nest &nest = visit_.point.builder.group().nest;
    return !nest.is_reduction(axis.along)                           ? "plane"
           : &nest.reduction(axis.along) == &nest.reductions.back() ? "depth"
                                                                    : "layer";
  }

  [[nodiscard]] int64_t share_of(const StepAxis &axis) const {
    return is_single_ || axis.role == StepAxis::Role::Plane ? 1
                                                            : visit_.point.step.share(axis.role);
  }

  Expr place(const std::string &word, const Expr &value, Block &block) const {
    return declare(block, count_variable(visit_.point.builder.own_name(word, word + "_in_tile")),
                   value);
  }

  Visit &visit_;
  std::vector<const StepAxis *> axes_;
  bool is_single_;
};

/// Shares a step's points out among the threads. `work` appends what one does with a share. With
/// `has_own_points` it has registers for each, so its turns must be numbered.
Statement for_each_share(Visit &visit, bool has_own_points, llvm::function_ref<void(Block &)> work);

}  // namespace sluice
