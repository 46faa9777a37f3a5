// The planner of `hvx`. Only selection can tell whether there are instructions for a kernel, so
// this lowers each proposal on trial, and keeps the plan that works.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/diagnostics/blame.h"
#include "ir/procedures/procedure.h"
#include "ir/tables/table_variables.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/simplify.h"
#include "passes/analysis/work.h"
#include "passes/cpu/passes.h"
#include "passes/hvx/lower_tile.h"
#include "passes/hvx/passes.h"
#include "passes/hvx/scans.h"
#include "passes/hvx/sinks.h"
#include "passes/lower/recurrence.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/plan/sibling_reductions.h"
#include "passes/tuning/hvx.h"

namespace sluice::hvx {
namespace {

using Role = StepAxis::Role;

bool has_loops_or_calls(const Expr &e) {
  return contains(e,
                  [](const Expr &node) { return node->op == Op::Reduce || node->op == Op::Call; });
}

/// The arithmetic in `e`, but for that of indices.
int64_t operations_in(const Expr &e) {
  if (is_read(e)) return contains(tuple(e->args), is_read) ? most_repeated_operations + 1 : 0;
  int64_t count = is_scalar_operation(e->op) && e->op != Op::Cast ? 1 : 0;
  for (const Expr &arg : e->args) count += operations_in(arg);
  return count;
}

/// Whether all that `value` reads is in the column that it is for.
bool stays_in_column(const Expr &value, const Var &column) {
  return !contains(value, [&](const Expr &e) {
    return is_read(e) && std::ranges::any_of(e->args, [&](const Expr &index) {
             return !contains(index, is_read) && uses(index, column) &&
                    !is_ref(is_index_remap(index->op) ? index->args[0] : index, column);
           });
  });
}

/// Whether `value` uses its row and column only to read at that same place.
bool is_pointwise(const Expr &value, const Var &row, const Var &column) {
  const Expr rest = rewrite(value, [&](const Expr &e) {
    if (e->op != Op::Load) return e;
    const auto place = std::ranges::adjacent_find(
        e->args, [&](const Expr &a, const Expr &b) { return is_ref(a, row) && is_ref(b, column); });
    return place == e->args.end() ? e : constant(e->type, {});
  });
  return !uses(rest, row) && !uses(rest, column);
}

bool is_worth_vectors(const ReductionRange &range) {
  const std::optional<Mapping> given = range.var->loop.mapping;
  return given ? given == Mapping::Lanes : range.count().value_or(max_extent) >= least_vector_terms;
}

/// Whether one vector holds each row of a window, so that its lanes are combined only once.
bool is_narrow_window(const Expr &e) {
  if (!is_reduce(e) || e->vars.size() < 2 || e->guards || !is_integer(e->type) ||
      e->reduction > Reduction::Max || std::ranges::any_of(e->vars, [](const Var &var) {
        return var->loop.mapping || var->loop.is_outside();
      }))
    return false;
  const int64_t columns = ranges_of(e).back().count().value_or(0);
  return columns >= least_window_columns && columns <= most_window_columns;
}

/// Whether it is a sum of products that fills only part of a vector.
bool is_short_product(const Expr &e) {
  const auto is_product = [](const Expr &node) {
    return node->op == Op::Mul && contains(node->args[0], is_read) &&
           contains(node->args[1], is_read);
  };
  return is_reduce(e) && !e->vars.empty() && e->vars[0]->loop.mapping == Mapping::Lanes &&
         ranges_of(e)[0].count().value_or(max_extent) < hvx_vector_bytes && contains(e, is_product);
}

/// Lowers a group into a module of its own.
struct Trial {
  Trial(const Planned &planned, const PlannedPipeline &pipeline, const Group &group,
        const Target &target)
      : module{.tables = table_variables(planned.program)},
        builder(planned, pipeline, group, target, module),
        workspace(builder) {}

  Module module;
  KernelBuilder builder;
  Workspace workspace;
};

class VectorPlanner {
 public:
  VectorPlanner(const Planned &planned, const PlannedPipeline &pipeline, Group &group,
                const Target &target)
      : planned_(planned),
        program_(planned.program),
        pipeline_(pipeline),
        group_(group),
        target_(target),
        given_rows_(given_axis(program_, pipeline.pipeline.schedule, group, Role::Row, target)),
        given_columns_(
            given_axis(program_, pipeline.pipeline.schedule, group, Role::Column, target)) {}

  void run() {
    try {
      group_ = in_vectors();
    } catch (const Obstacle &obstacle) {
      plan_scalars(obstacle);
    }
  }

 private:
  [[nodiscard]] bool is_small() const {
    return std::ranges::all_of(group_.nest.domain,
                               [](const Expr &extent) { return extent->op == Op::Constant; }) &&
           typical_points(group_.nest.domain) <= most_silent_points;
  }

  // Vector code.

  void check_nest() const {
    const Step &output = group_.output();
    if (output.axis(Role::Column) == nullptr) throw Obstacle{"it computes a single value"};
    if (given_columns_.mapping == Mapping::Serial) throw Obstacle{"the schedule says so"};
    for (const Step &step : group_.steps) {
      for_each_node(step.value, [&](const Expr &e) {
        if (e->op == Op::Procedure)
          throw Obstacle{
              fmt::format("{} has loops or variables of its own", head_of(program_, e).name)};
      });
    }
    const auto goes_row_by_row = [&](const Step &step) {
      return step.axis(Role::Column) != nullptr && step.axis(Role::Plane) == nullptr &&
             step.computed_in == output.computed_in &&
             group_.marched_axis(step) == step.axis(Role::Row);
    };
    if (!std::ranges::all_of(group_.steps, goes_row_by_row))
      throw Obstacle{"the schedule reorders its loops"};
  }

  [[nodiscard]] bool can_stay_in_registers(const Step &step, const Expr &value) const {
    if (!group_.is_staged(step) || step.is_copy() || has_loops_or_calls(value)) return false;
    const std::vector<Use> all = uses_of(group_, step.arrays[0]);
    const StepAxis &column = *step.axis(Role::Column);
    if (std::ranges::any_of(all, [](const Use &use) { return use.repeats != 1; }) ||
        (column.halo() > 0 && !stays_in_column(value, column.var)) ||
        line_in(program_, pipeline_.pipeline.schedule, Directive::Kind::Ring,
                program_[step.arrays[0]], group_) != nullptr)
      return false;
    const bool has_one_reader = std::ranges::count(all, all[0].step, &Use::step) == std::ssize(all);
    if (step.live_slices <= 1 && has_one_reader)
      return work_of(program_, value) <= most_register_work;
    return !contains(value, [](const Expr &e) { return e->op == Op::Read; }) &&
           operations_in(value) * std::max<int64_t>(step.live_slices - 1, 1) <=
               most_repeated_operations;
  }

  /// A stage that is cheap, or is needed in one row at a time, has no loop of its own.
  [[nodiscard]] Group with_stages_in_registers() const {
    Group group = group_;
    group.steps.clear();
    std::map<ArrayId, Step> in_registers;
    for (const Step &step : group_.steps) {
      Step own = step;
      own.value = rewrite(step.value, [&](const Expr &e) {
        if (e->op != Op::Read || !in_registers.contains(e->array)) return e;
        const Step &source = in_registers.at(e->array);
        std::vector<Var> indices;
        indices.reserve(source.axes.size());
        for (const StepAxis &axis : source.axes) indices.push_back(axis.var);
        const Array &array = program_[e->array];
        const Var var =
            std::make_shared<Variable>(Variable{.name = array.name + position_suffix(step, e->args),
                                                .type = array.type,
                                                .range = array.range,
                                                .array = e->array,
                                                .comment = array.comment});
        return let(var, substitute(source.value, indices, e->args), value_of(var));
      });
      if (!can_stay_in_registers(step, own.value)) {
        group.steps.push_back(std::move(own));
        continue;
      }
      std::ranges::find(group.placements, step.arrays[0], &Placement::array)->reason +=
          ", from registers";
      in_registers[step.arrays[0]] = std::move(own);
    }
    return group;
  }

  [[nodiscard]] int narrowest_element(const Group &group) const {
    const Trial trial(planned_, pipeline_, group, target_);
    int bytes = 4;
    for (const Step &step : group.steps)
      bytes =
          std::min(bytes, trial.workspace.narrowest_load(step.value, step.axis(Role::Column)->var));
    for (const ArrayId id : group.output().arrays)
      bytes = std::min(bytes, trial.workspace.element_bytes(id));
    return bytes;
  }

  /// Dense rows can be one long run. Two rows a pass share their loads, and the cost of starting a
  /// row.
  void plan_march(Group &group) const {
    const Step &step = group.output();
    const StepAxis *row = step.axis(Role::Row);
    if (group.steps.size() > 1 || row == nullptr || group.is_update ||
        has_loops_or_calls(step.value) || given_rows_.share == 1)
      return;
    NestLoop &march = group.nest.loops[0];
    if (given_rows_.share == 0 &&
        is_pointwise(step.value, row->var, step.axis(Role::Column)->var)) {
      march = {march.axis, most_joined_rows, Mapping::Serial, true};
      return;
    }
    const std::map<ArrayId, size_t> &homes = pipeline_.plan.homes;
    const auto is_overwritten = [&](const Expr &e) {
      return e->op == Op::Load && homes.contains(e->array) &&
             std::ranges::any_of(step.arrays,
                                 [&](ArrayId id) { return homes.at(id) == homes.at(e->array); });
    };
    if (group.tile_height() % 2 == 0 && !contains(step.value, is_overwritten) &&
        (given_rows_.share == 2 || work_of(program_, step.value) <= most_paired_work))
      march.step = 2;
  }

  static void set_loops(Group &group, int unit) {
    const NestLoop *march = group.nest.march();
    for (Step &step : group.steps) {
      const size_t column = step.position_of(*step.axis(Role::Column));
      step.loops = {{column, hvx_vector_bytes / unit}};
      for (const StepAxis &axis : step.axes) {
        if (axis.role == Role::Fixed || (axis.role == Role::Row && march->step == 2))
          step.loops.push_back({step.position_of(axis), 1, Mapping::Unrolled});
      }
      step.loops.push_back({column, 1, Mapping::Lanes});
    }
  }

  [[nodiscard]] Group in_vectors() const {
    check_nest();
    Group group = with_stages_in_registers();
    if (program_[group.result].is_recurrence) {
      group.set_tile(Role::Row, 1);
      group.set_tile(Role::Column, recurrence_columns);
    } else if (group.output().axis(Role::Row) == nullptr) {
      group.set_tile(Role::Column, tile_length);
    } else if (is_histogram(group)) {
      group.set_tile(Role::Row, histogram_tile_height);
      group.set_tile(Role::Column, histogram_tile_width);
    }
    plan_march(group);
    int unit = narrowest_element(group);
    if (given_columns_.share == hvx_vector_bytes) unit = 1;
    while (group.tile_width() >= hvx_vector_bytes) {
      set_loops(group, unit);
      Trial trial(planned_, pipeline_, group, target_);
      try {
        lower_in_vectors(trial.workspace);
      } catch (const NeedsByteLanes &) {
        unit = 1;
        continue;
      } catch (const NeedsSingleRows &) {
        group.nest.loops[0].step = 1;
        continue;
      }
      if (trial.workspace.has_patch_of_rows && group.output().axis(Role::Row) != nullptr &&
          !group.is_given(Role::Column) && group.tile_width() > gathering_tile_width) {
        group.set_tile(Role::Column, gathering_tile_width);
        continue;
      }
      if (trial.builder.line_bytes <= target_.fast_bytes) {
        take_findings(trial, group);
        if (is_small()) group.slow_work.clear();
        if (group.nest.march() != nullptr && group.nest.loops[0].is_fitted &&
            !trial.workspace.has_joined_rows)
          group.nest.loops[0] = {group.nest.loops[0].axis};
        return group;
      }
      // A transpose takes memory for each of the tile's rows.
      if (group.tile_width() == hvx_vector_bytes && !group.is_given(Role::Row) &&
          group.tile_height() > least_tile_height) {
        group.set_tile(Role::Row, group.tile_height() / 2);
        continue;
      }
      if (group.is_given(Role::Column)) break;

      group.set_tile(Role::Column, group.tile_width() / 2);
    }
    throw Obstacle{
        fmt::format("its line buffers would take more than {} KiB", target_.fast_bytes / 1024)};
  }

  static void take_findings(const Trial &trial, Group &group) {
    group.fast_bytes = trial.builder.line_bytes;
    group.vector_stages = trial.workspace.vector_stages;
    group.slow_work = trial.workspace.scalar_work;
  }

  // Scalar code, whose reductions may still be in vectors.

  [[nodiscard]] bool is_row_scan(const Expr &e) const {
    const Array &array = program_[group_.result];
    return array.is_recurrence && !array.is_joint && e && e == main_loop(group_.output().value) &&
           e->vars.size() == 1 && is_worth_vectors(ranges_of(e)[0]) &&
           row_scan_in(array, group_.result, e->args.back(), ranges_of(e)[0]);
  }

  /// Vectors go along a reduction's last long range. Until the trial, `split` numbers each
  /// proposal.
  Expr with_proposals(const Expr &e) {
    const auto within = [&](const Expr &node) {
      return map_args(node, [&](const Expr &arg) { return with_proposals(arg); });
    };
    std::vector<ReductionRange> ranges =
        is_reduce(e) ? ranges_of(e) : std::vector<ReductionRange>();
    if (is_row_scan(e))
      return with_loops(e, [&](Variable &var, size_t) {
        var.loop = {.mapping = Mapping::Lanes, .split = ++proposals_};
      });
    if (is_narrow_window(e)) {
      const ReductionRange columns = ranges.back();
      ranges.pop_back();
      return with_loops(reduce(e->reduction, {columns},
                               reduce(e->reduction, ranges, e->args.back(), e->span), e->span),
                        [&](Variable &var, size_t) {
                          var.loop = {.mapping = Mapping::Lanes, .split = ++proposals_};
                        });
    }
    if (e->reduction == Reduction::Each || std::ranges::none_of(ranges, is_worth_vectors) ||
        ranges[0].var->loop.is_outside())
      return within(e);
    Expr term = e->args.back();
    const bool is_refused =
        (is_float(term->type) && (!program_.has_hvx_floats || term->type == Type::F64)) ||
        must_keep_order(program_, e);
    if (ranges.size() == 1 || is_refused) {
      return with_loops(within(e), [&](Variable &var, size_t i) {
        if (i == 0) var.loop = {.mapping = Mapping::Lanes, .split = ++proposals_};
      });
    }
    const ReductionRange last = ranges.back();
    ranges.pop_back();
    const int64_t count = last.count().value_or(0);
    if (count > 0 && count <= most_channels &&
        static_cast<double>(count) * work_of(program_, term) <= most_written_out_work) {
      Exprs terms;
      for (int64_t i = 0; i < count; i++)
        terms.push_back(substitute(term, {last.var}, {value_at(last, integer(i))}));
      term = simplify(program_, join(combiner_of(e->reduction), terms));
    } else {
      term = reduce(e->reduction, {last}, term, e->span);
    }
    return with_proposals(reduce(e->reduction, ranges, term, e->span));
  }

  void plan_scalars(const Obstacle &obstacle) {
    if (group_.output().axis(Role::Row) != nullptr && is_row_scan(main_loop(group_.output().value)))
      group_.set_tile(Role::Row, 1);
    if (group_.steps.size() == 1 && group_.tile_height() == 1 &&
        has_long_reduction(group_.output().value))
      group_.set_tile(Role::Column, long_points_per_call);
    // The totals of a block are scalars.
    const bool has_block = given_rows_.split != nullptr || given_columns_.split != nullptr;
    for (Step &step : group_.steps) {
      if (!has_block && !has_procedure(step.value)) step.value = with_proposals(step.value);
      drop_mappings(step, [&](const Expr &e, const Var &var) {
        return !has_block && var == e->vars[0] && var->loop.mapping == Mapping::Lanes;
      });
    }
    cpu::plan_loops_of(program_, pipeline_.pipeline.schedule, group_, target_);

    std::set<int64_t> accepted;
    std::set<int64_t> refused;
    std::optional<Obstacle> refusal;
    Trial first(planned_, pipeline_, group_, target_);
    lower_in_scalars(first.workspace, [&](const Expr &reduction, const Obstacle *own) {
      (own != nullptr ? refused : accepted).insert(reduction->vars[0]->loop.split);
      if (own != nullptr && !has_long_reduction(reduction->args.back())) refusal = *own;
    });
    std::erase_if(accepted, [&](int64_t proposal) { return refused.contains(proposal); });
    for (Step &step : group_.steps) {
      const auto keep = [&](llvm::function_ref<LoopChoice(const LoopChoice &)> settled) {
        step.value = rewrite(step.value, [&](const Expr &e) {
          if (!is_reduce(e) || e->vars.empty() || e->vars[0]->loop.mapping != Mapping::Lanes)
            return e;
          return with_loops(e, [&](Variable &var, size_t) { var.loop = settled(var.loop); });
        });
      };
      keep(
          [&](const LoopChoice &own) { return accepted.contains(own.split) ? own : LoopChoice(); });
      join_reductions(program_, group_, step);
      keep([](const LoopChoice &) { return LoopChoice{.mapping = Mapping::Lanes}; });
    }

    Trial second(planned_, pipeline_, group_, target_);
    lower_in_scalars(second.workspace, [](const Expr &, const Obstacle *) {});
    if (accepted.empty() || refusal) {
      const Obstacle &cause = refusal && (is_small() || !accepted.empty()) ? *refusal : obstacle;
      group_.scalar_reason = cause.reason;
      const bool has_long_loop = contains(group_.output().value, [](const Expr &e) {
        return is_reduce(e) && points_of(e) > most_silent_points;
      });
      if ((!is_small() || has_long_loop) && given_columns_.mapping != Mapping::Serial)
        second.workspace.warn(cause.stage.value_or(group_.output().arrays.back()),
                              "is scalar code, because " + cause.reason);
    }
    if (group_.scalar_reason.empty() && group_.nest.domain.size() > 1 && !is_small() &&
        contains(group_.output().value, is_short_product))
      second.workspace.warn(
          obstacle.stage.value_or(group_.output().arrays.back()),
          "takes one point at a time, with vectors only along its short sum, because " +
              obstacle.reason);
    take_findings(second, group_);
  }

  const Planned &planned_;
  const Program &program_;
  const PlannedPipeline &pipeline_;
  Group &group_;
  const Target &target_;
  GivenAxis given_rows_;
  GivenAxis given_columns_;
  int64_t proposals_ = 0;
};

}  // namespace

void plan_vectors(Planned &planned, const Target &target) {
  if (!target.selects_vectors) return;
  for (PlannedPipeline &each : planned.pipelines) {
    for (Group &group : each.plan.groups)
      blaming(planned.program[group.result].span,
              [&] { VectorPlanner(planned, each, group, target).run(); });
  }
}

}  // namespace sluice::hvx
