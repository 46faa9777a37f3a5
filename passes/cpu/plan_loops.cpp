// The loops within a CPU's tile: which are vector loops, what goes around them, and what they keep.
#include <llvm/ADT/STLExtras.h>

#include <bit>

#include "ir/linear.h"
#include "ir/procedures/procedure.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/read_patterns.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/work.h"
#include "passes/cpu/bindings.h"
#include "passes/cpu/joint_steps.h"
#include "passes/cpu/kept_terms.h"
#include "passes/cpu/parity.h"
#include "passes/cpu/passes.h"
#include "passes/cpu/suited_loops.h"
#include "passes/lower/interior.h"
#include "passes/lower/register_block.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/plan/sibling_reductions.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

Expr around_points(const Expr &e) {
  return with_loops(
      e, [](Variable &var, size_t) { var.loop.place = LoopChoice::Place::AroundPoints; });
}

/// A recurrence's lines are independent, so its loops go outside the one over them.
Expr with_steps_outside(const Expr &value, Invariants counters) {
  if (value->op == Op::Tuple)
    return map_args(value, [&](const Expr &part) { return with_steps_outside(part, counters); });
  const auto is_known = [&](const Expr &bound) {
    return counters.include(bound) && !contains(bound, is_read);
  };
  if (!is_reduce(value) || !std::ranges::all_of(llvm::drop_end(value->args), is_known))
    return value;
  for (const Var &var : value->vars) counters.add(var);
  Exprs args = value->args;
  args.back() = with_steps_outside(args.back(), counters);
  return around_points(with_args(value, std::move(args)));
}

/// An owner's updates often wait for one another, so its short loops go outside the one over the
/// owners, as far as the first that picks a target.
Expr with_short_loops_outside(const Expr &value) {
  const Expr &stores = value->op == Op::Tuple && value->args.size() == 1 ? value->args[0] : value;
  std::vector<ReductionRange> outer =
      is_reduce(stores) ? ranges_of(stores) : std::vector<ReductionRange>();
  const auto stays = std::ranges::find_if(outer, [&](const ReductionRange &range) {
    return range.count().value_or(max_extent) > longest_shared_loop ||
           !is_entry_value(range.start) || contains(stores, [&](const Expr &e) {
             return e->op == Op::Scatter &&
                    std::ranges::any_of(
                        target_of(e), [&](const Expr &index) { return is_ref(index, range.var); });
           });
  });
  if (stays == outer.begin()) return value;
  const Expr &body = stores->args.back();
  const Expr rest =
      stays == outer.end() ? body : reduce(Reduction::Each, {stays, outer.end()}, body);
  outer.erase(stays, outer.end());
  return tuple({around_points(reduce(Reduction::Each, outer, rest))});
}

/// What is left for the loop along the row, once the loops outside it are gone.
Expr without_outer_loops(const Expr &value) {
  if (value->op == Op::Tuple) return map_args(value, without_outer_loops);
  const bool is_outside = is_reduce(value) && value->reduction == Reduction::Each &&
                          !value->vars.empty() && value->vars[0]->loop.is_outside();
  return is_outside ? without_outer_loops(value->args.back()) : value;
}

bool can_be_in_lanes(const Program &program, const Expr &e) {
  if (e->reduction == Reduction::Each || (program.is_strict && is_float(e->type))) return false;
  const ReductionRange last = ranges_of(e).back();
  return last.step == 1 && as_integer(last.start) >= 0 && is_entry_value(last.end) &&
         last.var->loop.mapping.value_or(Mapping::Lanes) == Mapping::Lanes &&
         !contains(e->args.back(), is_reduce) && !has_procedure(e) &&
         (last.var->loop.mapping || !has_scalar_operation(program, last.var, e->args.back()));
}

/// A C compiler may not reorder floats, so a reduction of them along a row needs a total for each
/// lane.
bool wants_lanes(const Expr &e) {
  const ReductionRange last = ranges_of(e).back();
  const auto runs_along = [&](const Expr &node) {
    return is_read(node) && !node->args.empty() &&
           linearize(node->args.back()).factor_of(value_of(last.var)) == 1;
  };
  return last.var->loop.mapping ||
         (is_float(e->args.back()->type) && is_long(last) && contains(e->args.back(), runs_along));
}

/// A C compiler vectorises only an innermost loop, so a short one inside it is written out.
bool stays_a_loop(const Expr &e) {
  return is_reduce(e) && (e->guards || points_of(e) > most_written_out_iterations);
}

Expr with_short_loops_unrolled(const Expr &value) {
  return rewrite(value, [](const Expr &e) {
    if (!is_reduce(e) || stays_a_loop(e)) return e;
    return with_loops(e, [](Variable &var, size_t) {
      if (!var.loop.mapping && !var.loop.is_outside()) var.loop.mapping = Mapping::Unrolled;
    });
  });
}

bool is_too_short(const StepAxis &column) {
  return as_integer(column.end).value_or(max_extent) - column.first < least_lanes;
}

class LoopPlanner {
 public:
  LoopPlanner(const Program &program, const Schedule &schedule, Group &group, const Target &target)
      : program_(program),
        group_(group),
        target_(target),
        result_(program[group.result]),
        given_rows_(given_axis(program, schedule, group, Role::Row, target)),
        given_columns_(given_axis(program, schedule, group, Role::Column, target)) {}

  void run() {
    for (Step &step : group_.steps) {
      if (group_.is_on_host) step.value = without_calls(step.value);
      if (target_.is_plain_c() && !group_.is_update) step.value = without_repeated_lets(step.value);
      if (is_update(step) && target_.is_plain_c()) put_stores_outside(step);
      plan_own_loops(step);
      join_reductions(program_, group_, step);
      if (target_.is_plain_c()) plan_reductions(step);
    }
    if (target_.is_plain_c()) join_steps(program_, group_);
  }

 private:
  /// The host has none of the device's functions.
  [[nodiscard]] Expr without_calls(const Expr &root) const {
    return rewrite(root, [&](const Expr &e) {
      return e->op == Op::Call ? without_calls(inline_call(program_, e)) : e;
    });
  }

  [[nodiscard]] bool is_update(const Step &step) const {
    return group_.is_update && &step == &group_.output();
  }

  static bool scatters(const Step &step) {
    return contains(step.value, [](const Expr &e) { return e->op == Op::Scatter; });
  }

  void put_stores_outside(Step &step) const {
    if (step.axis(Role::Column) == nullptr) return;
    const bool is_owned =
        scatters(step) && step.bins.empty() && group_.nest.tiles[0].mapping == Mapping::Blocks;
    if (result_.is_recurrence) step.value = with_steps_outside(step.value, {});
    if (is_owned) step.value = with_short_loops_outside(step.value);
  }

  [[nodiscard]] bool can_be_vectorized(const Step &step) const {
    if (!target_.is_plain_c() || given_columns_.mapping == Mapping::Serial ||
        has_procedure(step.value))
      return false;
    return !is_update(step) || (result_.is_recurrence ? steps_in_vectors(step) : !scatters(step));
  }

  /// The step's value where no border applies, without what is the same along the row.
  [[nodiscard]] Interior along_row(const Step &step, Expr *once = nullptr) const {
    Invariants fixed;
    for (const StepAxis &axis : step.axes) {
      if (axis.role != Role::Column && axis.role != Role::Fixed) fixed.add(axis.var);
    }
    Expr value = without_outer_loops(step.value);
    const Expr lets = fixed.take_lets(value);
    if (once != nullptr) *once = lets;
    return find_interior(program_, value, *step.axis(Role::Column), integer(0), integer(0), fixed);
  }

  [[nodiscard]] Mapping column_mapping(const Step &step, const Expr &value) const {
    if (!can_be_vectorized(step)) {
      const bool has_lines = is_update(step) && result_.is_recurrence && target_.is_plain_c() &&
                             !steps_in_vectors(step) && step.axis(Role::Fixed) == nullptr &&
                             group_.tile_width() <= most_unrolled_lines;
      return has_lines && given_columns_.mapping != Mapping::Serial ? Mapping::Unrolled
                                                                    : Mapping::Serial;
    }
    const bool has_loop = !is_update(step) && contains(value, stays_a_loop);
    if (given_columns_.mapping != Mapping::Lanes &&
        (has_loop || is_too_short(*step.axis(Role::Column)) ||
         has_scalar_operation(program_, step.axis(Role::Column)->var, value)))
      return Mapping::Serial;
    const int look_ups = std::max(count_look_ups(step), count_column_look_ups(step));
    if (look_ups == 0 || given_columns_.mapping == Mapping::Lanes) return Mapping::Lanes;
    return work_of(program_, value) <= look_ups * most_work_per_look_up ? Mapping::LookUps
           : count_look_ups(step) > 0                                   ? Mapping::Serial
                                                                        : Mapping::Lanes;
  }

  /// The loops of a block of registers, or none if the step has no reduction that suits one.
  std::vector<NestLoop> plan_block(Step &step, const Expr &value) {
    const bool is_given = given_rows_.split != nullptr || given_columns_.split != nullptr;
    const Expr reduction = reduction_for_block(step, value);
    const bool has_channels = step.axis(Role::Fixed) != nullptr;
    if (has_channels && (is_update(step) || !target_.is_plain_c() || group_.spans_rows()))
      return {};
    if (!reduction || (!can_be_vectorized(step) && (!is_given || is_update(step)))) return {};
    // A block spans rows only where nothing else marches along them with it.
    const StepAxis *row = step.axis(Role::Row);
    const bool is_alone = group_.steps.size() == 1 && !group_.is_update && !group_.spans_rows();
    const bool has_rows =
        row != nullptr && !has_channels && reduction_for_block(step, step.value) &&
        (is_alone || (row != group_.marched_axis(step) &&
                      (step.initial || &step == &group_.output()) && !group_.is_update));
    const int64_t rows = !has_rows               ? 1
                         : given_rows_.share > 0 ? given_rows_.share
                                                 : rows_for_block(group_, step);
    const auto is_sibling = [&](const Expr &e) {
      return suits_block(step, e) && are_alike(ranges_of(e), ranges_of(reduction)) &&
             bytes_of(e->type) <= std::max(bytes_of(reduction->type), 4);
    };
    Exprs siblings = reductions_in(value);
    std::erase_if(siblings, std::not_fn(is_sibling));
    siblings.resize(std::min(siblings.size(), rows > 1 ? 1 : most_totals_in_block));
    const int64_t usual = (rows > 1 ? block_row_bytes : single_row_block_bytes) /
                          std::max(bytes_of(reduction->type), 4) /
                          static_cast<int64_t>(std::bit_ceil(std::max<size_t>(
                              siblings.size(), finds_position(reduction->reduction) ? 2 : 1)));
    takes_pixels_ = has_channels && !is_given && can_be_vectorized(step) && !group_.is_on_host &&
                    !has_separate_channels(group_, step) &&
                    !pixel_arrays_in(program_, step, value).empty();
    const int64_t columns = given_columns_.share > 0 ? given_columns_.share
                            : takes_pixels_          ? std::max(usual / 2, least_block_pixels)
                                                     : usual;
    if (rows * columns > most_block_points) return {};

    // The siblings are as they would be in the interior, and the step has them with their borders.
    Exprs marked;
    for (const Expr &e : reductions_in(step.value)) {
      const auto is_it = [&](const Expr &each) {
        return e->vars[0]->name == each->vars[0]->name && e->span.begin == each->span.begin;
      };
      if (marked.size() < siblings.size() && suits_block(step, e) &&
          std::ranges::any_of(siblings, is_it) && !llvm::is_contained(marked, e) &&
          (marked.empty() || are_alike(ranges_of(e), ranges_of(marked[0]))))
        marked.push_back(e);
    }
    if (marked.empty()) return {};
    // Those over other ranges take their turns, or they would be loops inside the lanes.
    for (const Expr &e : rows == 1 ? reductions_in(step.value) : Exprs()) {
      const auto is_alike = [&](const Expr &each) {
        return are_alike(ranges_of(e), ranges_of(each));
      };
      if (suits_block(step, e) && std::ranges::none_of(marked, is_alike)) marked.push_back(e);
    }

    step.value = rewrite(step.value, [&](const Expr &e) {
      return llvm::is_contained(marked, e) ? around_points(e) : e;
    });
    const size_t column = step.position_of(*step.axis(Role::Column));
    const Mapping lanes = can_be_vectorized(step) ? Mapping::Lanes : Mapping::Serial;
    if (rows == 1) return {{column, columns}, {column, 1, lanes}};
    if (row == group_.marched_axis(step)) {
      group_.nest.loops.clear();
      step.computed_in.clear();
    }
    const bool has_wide_form =
        target_.is_plain_c() && !group_.is_on_host && columns == usual && rows <= block_rows;
    return {{.axis = column,
             .step = columns,
             .wide_step = has_wide_form ? columns * wide_block_scale : 0},
            {step.position_of(*row), rows},
            {step.position_of(*row), 1, Mapping::Unrolled},
            {column, 1, lanes}};
  }

  /// Columns that share a quotient go together.
  std::vector<NestLoop> plan_columns(Step &step) {
    const StepAxis *axis = step.axis(Role::Column);
    if (axis == nullptr) return {};
    const Expr value = along_row(step).value;
    if (std::vector<NestLoop> block = plan_block(step, value); !block.empty()) return block;
    const size_t column = step.position_of(*axis);
    const Mapping mapping = column_mapping(step, value);
    if (mapping == Mapping::Lanes && !is_update(step))
      step.value = with_short_loops_unrolled(step.value);
    const int64_t given = &step == &group_.output() ? given_columns_.share : 0;
    const int64_t cell = !can_be_vectorized(step) || contains(value, is_reduce) ? 1
                         : std::has_single_bit(static_cast<uint64_t>(given)) && given <= widest_cell
                             ? given
                         : phase_of_halves(value, axis->var) ? 2
                                                             : cell_width(value, axis->var);
    // Four bytes fill no vector, so the lanes are whole cells. With channels, Clang would gather.
    const auto is_byte = [](const Expr &e) { return is_read(e) && bytes_of(e->type) == 1; };
    const auto holds_bytes = [&](ArrayId id) { return bytes_of(program_[id].type) == 1; };
    if (cell == 2 || !std::has_single_bit(static_cast<uint64_t>(cell)) ||
        (cell == 4 && given != cell && mapping == Mapping::Lanes &&
         step.axis(Role::Fixed) == nullptr &&
         (contains(value, is_byte) || std::ranges::any_of(step.arrays, holds_bytes))))
      return {{column, cell, mapping}, {column, 1, Mapping::Unrolled}};
    if (cell > 2) return {{column, cell}, {column, 1, mapping}};
    return {{column, 1, mapping}};
  }

  void plan_own_loops(Step &step) {
    takes_pixels_ = false;
    const std::vector<NestLoop> columns = plan_columns(step);
    const bool has_channel_loop =
        target_.is_plain_c() && !columns.empty() &&
        (has_separate_channels(group_, step) ||
         (!is_update(step) && !takes_pixels_ && !reductions_around_block(step.value).empty()));
    std::vector<NestLoop> channels;
    for (const StepAxis *axis : step.stored_axes()) {
      const size_t position = step.position_of(*axis);
      if (axis->role == Role::Fixed) {
        channels.push_back({position, 1, has_channel_loop ? Mapping::Serial : Mapping::Unrolled});
      } else if (axis != group_.marched_axis(step) &&
                 std::ranges::count(columns, position, &NestLoop::axis) == 0) {
        step.loops.push_back({position});
      }
    }
    if (has_channel_loop) llvm::append_range(step.loops, std::exchange(channels, {}));
    llvm::append_range(step.loops, llvm::concat<const NestLoop>(columns, channels));
    const StepAxis *marched = group_.marched_axis(step);
    step.has_column_tables =
        std::ranges::count(columns, Mapping::LookUps, &NestLoop::mapping) != 0 &&
        count_column_look_ups(step) > 0 && marched != nullptr && marched->role == Role::Row &&
        !group_.is_in_reduction(step) && !group_.spans_rows() &&
        group_.tile_height() >= least_rows_for_tables;
  }

  /// Siblings are in lanes together, or not at all.
  Expr with_lanes(const Expr &e) {
    if (e->op == Op::Procedure) return e;
    const auto marked = [&](const Expr &reduction, bool prefetches) {
      return with_loops(reduction, [&](Variable &var, size_t i) {
        if (i + 1 < reduction->vars.size()) return;
        var.loop.mapping = Mapping::Lanes;
        var.loop.split = reduction_lanes;
        var.loop.prefetches = prefetches;
      });
    };
    Exprs lets;
    Expr rest = e;
    for (; rest->op == Op::Let && is_reduce(rest->args[0]) &&
           (lets.empty() || rest->vars[0]->shares_loop);
         rest = Expr(rest->args[1]))
      lets.push_back(rest);
    Exprs siblings = is_reduce(e) ? Exprs{e} : Exprs();
    for (const Expr &each : lets) siblings.push_back(each->args[0]);
    const bool takes_lanes =
        std::ranges::all_of(siblings,
                            [&](const Expr &each) { return can_be_in_lanes(program_, each); }) &&
        std::ranges::any_of(siblings, wants_lanes);
    if (siblings.empty() || (!takes_lanes && lets.empty()))
      return map_args(e, [&](const Expr &arg) { return with_lanes(arg); });
    // The second time along a row finds it in the cache, and memory is idle.
    const bool prefetches = takes_lanes && group_.spans_rows() && ++passes_along_row_ == 2;
    for (Expr &each : siblings)
      each = takes_lanes ? marked(each, prefetches)
                         : map_args(each, [&](const Expr &arg) { return with_lanes(arg); });
    if (lets.empty()) return siblings[0];
    rest = with_lanes(rest);
    for (size_t i = lets.size(); i-- > 0;) rest = with_args(lets[i], {siblings[i], rest});
    return rest;
  }

  void plan_reductions(Step &step) {
    if (!is_update(step)) step.value = with_lanes(step.value);
    drop_mappings(step, [](const Expr &, const Var &var) { return var->loop.split > 1; });
    if (!group_.spans_rows() || step.share(Role::Column) > 1) return;
    Expr once;
    const Interior row = along_row(step, &once);
    if (!row.start) step.kept_term = find_kept_term(program_, group_, once, row.value);
  }

  const Program &program_;
  Group &group_;
  const Target &target_;
  const Array &result_;
  GivenAxis given_rows_;
  GivenAxis given_columns_;
  int passes_along_row_ = 0;
  /// Whether the block of the step at hand has all the channels of its pixels.
  bool takes_pixels_ = false;
};

}  // namespace

void plan_loops_of(const Program &program, const Schedule &schedule, Group &group,
                   const Target &target) {
  LoopPlanner(program, schedule, group, target).run();
}

void plan_loops(Planned &planned, const Target &target) {
  for (auto &[pipeline, plan] : planned.pipelines) {
    for (Group &group : plan.groups) {
      if (group.runs_on(target).is_plain_c())
        plan_loops_of(planned.program, pipeline.schedule, group, host_target);
    }
  }
}

}  // namespace sluice::cpu
