// The planner of `cuda` and `opencl`. The widest element sets the length of a run, and the
// narrowest the width of the tile, whose rows are then whole cache lines.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <bit>

#include "ir/diagnostics/diagnostic.h"
#include "ir/procedures/procedure.h"
#include "passes/analysis/collisions.h"
#include "passes/analysis/work.h"
#include "passes/gpu/atomics.h"
#include "passes/gpu/fitted_tiles.h"
#include "passes/gpu/operand_runs.h"
#include "passes/gpu/passes.h"
#include "passes/gpu/recurrences.h"
#include "passes/gpu/runs.h"
#include "passes/gpu/stacks.h"
#include "passes/plan/contractions.h"
#include "passes/plan/fast_memory.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/plan/sibling_reductions.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using namespace gpu;
using Role = StepAxis::Role;

int64_t round_up(int64_t value, int64_t multiple) {
  return llvm::divideCeilSigned(value, multiple) * multiple;
}

std::map<ArrayId, int64_t> bins_of(const Program &program, const Group &group,
                                   const Target &target) {
  std::map<ArrayId, int64_t> all;
  for_each_node(group.output().value, [&](const Expr &e) {
    const auto is_computed = [&](const Expr &index) {
      return index->op == Op::Variable && !index->vars[0]->is_entry &&
             std::ranges::count(group.output().axes, index->vars[0], &StepAxis::var) == 0;
    };
    if (e->op != Op::Scatter || group.nest.domain.empty() || !has_atomic(program, e, target) ||
        std::ranges::none_of(target_of(e), is_computed))
      return;
    const Array &array = program[e->array];
    const int64_t most = most_bin_bytes / bytes_of(array.type);
    int64_t bins = 1;
    for (const Expr &extent : array.shape)
      bins = std::min(bins * as_integer(extent).value_or(most + 1), most + 1);
    if (bins > most) bins = array.rank() == 1 && !as_integer(array.shape[0]) ? first_bins : 0;
    if (bins > 0) all[e->array] = bins;
  });
  return all;
}

class BlockPlanner {
 public:
  BlockPlanner(const Program &program, const PlannedPipeline &pipeline, Group &group,
               const Target &target)
      : program_(program),
        plan_(pipeline.plan),
        schedule_(pipeline.pipeline.schedule),
        group_(group),
        output_(group.steps.back()),
        target_(target),
        given_rows_(given_axis(program, schedule_, group, Role::Row, target)),
        given_columns_(given_axis(program, schedule_, group, Role::Column, target)) {}

  void run() {
    if (group_.is_contraction) {
      const BlockShape block = block_for(group_);
      given_rows_.share = block.rows;
      given_columns_.share = block.columns;
    }
    for (Step *step : group_.all_steps()) {
      drop_mappings(*step, [](const Expr &, const Var &) { return false; });
      if (!step->initial) join_reductions(program_, group_, *step);
      set_loops(*step, 1);
      has_tiles_ = has_tiles_ || (group_.is_staged(*step) && step->memory == Step::Memory::Fast &&
                                  std::ranges::any_of(step->axes, &StepAxis::is_tiled));
      if (step->axis(Role::Column) != nullptr)
        needs_[step] = step->is_operand ? std::nullopt : run_needs(program_, plan_, group_, *step);
    }
    const bool shares_steps = plan_recurrence(program_, schedule_, group_, target_);
    if (!needs_.empty()) shape_tile(shares_steps);
    group_.threads = shares_steps ? gpu_block_threads : threads();
    if (group_.nest.shares_rows()) fit_to_sizes();
    if (!group_.nest.shares_rows() && !shares_steps && !needs_.empty()) leave_to_host(group_);
    pool_tiles(program_, group_, target_);
    group_.fast_bytes = fast_bytes_of(program_, group_, target_);
    if (takes_stacks()) stack_runs(program_, group_);
  }

 private:
  // What each thread takes.

  /// The threads share the axes that no loop around the step has. Each takes `rows` by `columns`
  /// points, in runs.
  void set_loops(Step &step, int64_t run, int64_t rows = 1, int64_t columns = 0) const {
    columns = std::max(columns, run);
    const bool is_tiled = std::ranges::any_of(step.axes, &StepAxis::is_tiled);
    const bool is_in_row = group_.nest.shares_rows() && step.memory != Step::Memory::Fast;
    std::vector<const StepAxis *> axes = step.stored_axes();
    // Neighbouring threads go along a row of memory.
    if (step.is_operand ? step.runs_along_terms : step.is_transposed())
      std::swap(axes.back(), axes.end()[-2]);
    step.loops.clear();
    for (const StepAxis *axis : axes) {
      if (axis->is_tiled() != is_tiled || axis == group_.marched_axis(step) ||
          (is_in_row && axis->role != Role::Column))
        continue;
      step.loops.push_back({step.position_of(*axis),
                            axis->role == Role::Column ? columns
                            : axis->role == Role::Row  ? rows
                                                       : 1,
                            Mapping::Threads});
    }
    const auto add = [&](Role role, int64_t size, Mapping mapping) {
      step.loops.push_back({step.position_of(*step.axis(role)), size, mapping});
    };
    if (rows > 1) add(Role::Row, 1, Mapping::Unrolled);
    if (columns > run) add(Role::Column, run, Mapping::Unrolled);
    if (run > 1) add(Role::Column, 1, Mapping::Lanes);
    for (const StepAxis *axis : axes) {
      if (is_tiled && !axis->is_tiled())
        step.loops.push_back({step.position_of(*axis), 1, Mapping::Unrolled});
    }
  }

  [[nodiscard]] bool calls_long_function(const Step &step) const {
    return has_procedure(step.value) && work_of(program_, step.value) > most_function_work;
  }

  [[nodiscard]] bool has_rows_of_halo() const {
    return std::ranges::any_of(group_.steps, [](const Step &step) {
      return step.axis(Role::Row) != nullptr && step.axis(Role::Row)->halo() > 0;
    });
  }

  [[nodiscard]] int64_t longest_run(const Step &step, int widest, int64_t most) const {
    if (calls_long_function(step)) return 1;
    int64_t run = std::min(most, gpu_vector_bytes / widest);
    if (!step.is_copy() && has_rows_of_halo()) run = std::min(run, most_run_of_windows);
    while (run > least_long_run &&
           static_cast<double>(run) * work_of(program_, step.value) > most_run_work)
      run /= 2;
    while (group_.is_given(Role::Column) &&
           step.axis(Role::Column)->zoomed(group_.tile_width()) % run != 0)
      run /= 2;
    return run;
  }

  /// Steps that compute share one length, so that their windows line up. A copy has its own.
  void choose_runs(int64_t most) {
    const int64_t share = given_columns_.mapping == Mapping::Threads ? 1 : given_columns_.share;
    const bool takes_block = !group_.nest.shares_rows() && !program_[group_.result].is_recurrence;
    const int64_t rows = takes_block && group_.marched_axis(output_) != output_.axis(Role::Row)
                             ? std::max<int64_t>(given_rows_.share, 1)
                             : 1;
    int64_t run = share > 0 ? std::min(most, share & -share) : most;
    for (const auto &[step, needs] : needs_) {
      if (needs && !step->is_copy()) run = std::min(run, longest_run(*step, needs->widest, most));
    }
    for (const auto &[step, needs] : needs_)
      set_loops(*step, !needs               ? 1
                       : step->is_copy()    ? longest_run(*step, needs->widest, most)
                       : run < needs->least ? 1
                                            : run);
    // A thread's running totals are for the points that it then writes.
    int64_t own = output_.run();
    const bool has_block = rows > 1 || (takes_block && share > own);
    for (const Step &step : group_.steps) {
      if (step.is_private() && !has_block) own = std::min(own, step.run());
    }
    const int64_t columns = takes_block ? std::max(share, own) : own;
    set_loops(output_, own, rows, columns);
    for (Step &step : group_.steps) {
      if (step.is_private()) set_loops(step, rows * columns > own ? 1 : own, rows, columns);
    }
  }

  [[nodiscard]] bool has_block() const {
    return output_.share(Role::Row) * output_.share(Role::Column) > output_.run();
  }

  [[nodiscard]] bool takes_stacks() const {
    return has_tiles_ && !has_block() && given_rows_.share == 0 && !given_rows_.mapping &&
           can_stack(program_, group_);
  }

  /// What is left of a reduction within an iteration goes around the thread's block.
  static void put_loops_around_block(Step &step) {
    Invariants point;
    for (const StepAxis &axis : step.axes) point.add(axis.var);
    const auto varies = [&](const Expr &bound) {
      return contains(bound, is_read) || std::ranges::any_of(step.axes, [&](const StepAxis &axis) {
               return axis.is_tiled() && uses(bound, axis.var);
             });
    };
    for (const Expr &e : reductions_in(step.value)) {
      if (finds_position(e->reduction) || !point.include(e) ||
          std::ranges::any_of(llvm::drop_end(e->args), varies))
        continue;
      const Expr marked = with_loops(
          e, [](Variable &var, size_t) { var.loop.place = LoopChoice::Place::AroundPoints; });
      step.value = rewrite(step.value, [&](const Expr &node) { return node == e ? marked : node; });
      return;
    }
  }

  /// A small tile needs no more than a thread for each run.
  [[nodiscard]] int64_t threads() const {
    if (group_.nest.domain.empty()) return 1;
    if (group_.nest.shares_rows()) return gpu_block_threads;
    int64_t shares =
        group_.tile_points(true) / output_.share(Role::Row) / output_.share(Role::Column);
    // Threads that exchange totals are a power of two. Those that fill tiles have halos to cover.
    if (group_.finish || (group_.steps.size() > 1 && !has_block()))
      shares = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(
          group_.tile_points(true) >= gpu_block_threads * 2 ? gpu_block_threads : shares)));
    return std::min(gpu_block_threads, round_up(shares, warp_threads));
  }

  /// The host gives short rows a few threads each, and a few very long ones several blocks.
  void fit_to_sizes() {
    Nest &nest = group_.nest;
    const std::optional<int64_t> length = as_integer(nest.domain.back());
    if (output_.axis(Role::Row) != nullptr && !has_tiles_ && !group_.is_given(Role::Row) &&
        !group_.runs_down() && !length)
      nest.tiles.back().is_fitted = true;
    const bool reads_only_parts =
        contains(output_.value, is_read) && !contains(output_.value, [&](const Expr &e) {
          return e->op == Op::Read ||
                 (e->op == Op::Load && !e->args.empty() && !program_[e->array].is_partial);
        });
    if (!output_.totals.empty() && group_.row_stages.empty() && !reads_only_parts &&
        length.value_or(max_extent) * group_.tile_height() >= least_points_to_split)
      nest.tiles.push_back({nest.domain.size() - 1, group_.tile_width(), Mapping::Blocks, true});
  }

  // The tile.

  void shape_tile(bool is_settled) {
    if (!is_settled) choose_runs(gpu_vector_bytes);
    if (group_.is_update) output_.bins = bins_of(program_, group_, target_);
    if (!is_settled) choose_tile();
    if (!is_settled && !group_.nest.shares_rows() && !has_block()) {
      fit_to_constants(group_);
      // A tile that is all there is of its axes gets shorter runs, so as to fill a warp.
      const auto most =
          static_cast<uint64_t>(std::max<int64_t>(group_.tile_points(true) / warp_threads, 1));
      if (group_.steps.size() == 1 && given_columns_.share == 0 &&
          std::cmp_less(most, output_.run())) {
        choose_runs(static_cast<int64_t>(std::bit_floor(most)));
        fit_to_constants(group_);
      }
    }
    while (!fits() && !output_.bins.empty()) output_.bins.erase(output_.bins.begin());
    while (!fits() && shrink(least_tile_height)) {
    }
    // Without runs there is no padding, and fusion has made sure of that much room.
    if (!fits()) choose_runs(1);
    while (!fits() && shrink(1)) {
    }
    if (takes_stacks()) grow_for_stacks();
    for (Step &step : group_.steps) {
      if (step.centre && !lines_up(step, *group_.staging(*step.centre))) step.centre.reset();
    }
    const Span line = group_.given_tile();
    if (!fits() && line.file == nullptr && (!has_block() || group_.is_contraction))
      throw InternalError(group_.name + " does not fit in shared memory");
    const Span blamed =
        line.file != nullptr ? line
        : has_block() && !group_.is_contraction
            ? (given_rows_.split != nullptr ? given_rows_ : given_columns_).split->span
            : Span();
    if (!fits())
      throw refusal_at(blamed, fmt::format("it needs more than {} KiB of fast memory",
                                           target_.fast_bytes / 1024));
    if (group_.tile_height() % output_.share(Role::Row) != 0 ||
        group_.tile_width() % output_.share(Role::Column) != 0)
      throw refusal_at(blamed, fmt::format("a tile must be whole blocks of {} by {}",
                                           output_.share(Role::Row), output_.share(Role::Column)));
    if ((has_block() &&
         output_.share(Role::Row) * output_.share(Role::Column) > most_totals_per_thread) ||
        (!group_.nest.reductions.empty() &&
         group_.tile_points(true) > gpu_block_threads * most_totals_per_thread))
      throw refusal_at(blamed, fmt::format("a thread holds at most {} points in registers",
                                           most_totals_per_thread));
    for (Step &step : group_.steps) {
      if (step.initial && has_block() && step.axis(Role::Fixed) == nullptr)
        put_loops_around_block(step);
      if (step.is_operand) step.loops.back().step = operand_run(program_, plan_, group_, step);
    }
  }

  /// Whether each run of a slice is wholly the queue's, or wholly in the halo.
  [[nodiscard]] bool lines_up(const Step &slice, const Step &queue) const {
    return !has_block() && (queue.origin - slice.origin) % slice.run() == 0 &&
           group_.tile_width() % slice.run() == 0;
  }

  /// The fewest bytes between neighbouring points of an array that the kernel loads or stores.
  [[nodiscard]] int64_t narrowest_point() const {
    int64_t bytes = gpu_vector_bytes;
    for (const auto &entry : needs_) {
      const Step &step = *entry.first;
      for_each_node(step.value, [&](const Expr &e) {
        if (const std::optional<MemoryRun> run = memory_run(program_, step, e))
          bytes = std::min(bytes, run->channels * bytes_of(plan_.buffer_of(run->load->array).type));
      });
    }
    return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)));
  }

  /// With one row at a time, the threads all stand along it.
  void set_tile(int64_t height, int64_t width) {
    const StepAxis *row = output_.axis(Role::Row);
    const bool has_rows = row != nullptr && row != group_.marched_axis(output_);
    if (has_rows)
      group_.set_tile(Role::Row,
                      output_.axis(Role::Plane) != nullptr &&
                              output_.axis(Role::Plane) != group_.marched_axis(output_) &&
                              !has_block()
                          ? std::min(height, group_.tile_height())
                          : height);
    group_.set_tile(Role::Column, has_rows ? width : height * width);
  }

  void choose_tile() {
    if (group_.nest.shares_rows()) return choose_lanes();
    if (group_.is_contraction) return;
    if (has_block()) {
      set_tile(threads_along_side * output_.share(Role::Row),
               threads_along_side * output_.share(Role::Column));
    } else if ((has_long_reduction(output_.value) && !has_tiles_) || calls_long_function(output_)) {
      // Each point is much work, so there is a thread for each, in as many blocks as can be.
      set_tile(output_.axis(Role::Row) != nullptr ? rows_of_long_points : 1,
               2 * warp_threads * output_.run());
    } else if (!has_tiles_) {
      set_tile(tuning.tile_height * (output_.bins.empty() ? 1 : 2),
               std::max(runs_across_tile * output_.run(), warp_threads));
    } else {
      set_tile(tuning.tile_height, std::max(cache_line_bytes / narrowest_point(), warp_threads));
      widen_for_halo();
      heighten_for_halo();
    }
  }

  void choose_lanes() {
    const int64_t run = output_.run();
    const std::optional<int64_t> length = as_integer(group_.nest.domain.back());
    if (length && group_.tile_height() > 1 && !group_.runs_down() && !has_tiles_) {
      const auto runs = static_cast<uint64_t>(llvm::divideCeilSigned(*length, run));
      group_.set_tile(
          Role::Row,
          gpu_block_threads / std::min(warp_threads, static_cast<int64_t>(std::bit_ceil(runs))));
    }
    const int64_t lanes = gpu_block_threads / group_.tile_height();
    group_.set_tile(Role::Column, lanes * (has_tiles_ ? std::max(run, least_long_run) : run));
  }

  /// Wide halos and coarse stages need a wider tile, or most of its work would be repeated.
  void widen_for_halo() {
    const auto is_cramped = [&](const auto &entry) {
      const StepAxis &column = *entry.first->axis(Role::Column);
      return column.zoomed(group_.tile_width()) <
             std::max(columns_per_halo_column * column.halo(), entry.first->run());
    };
    while (std::ranges::any_of(needs_, is_cramped) && doubles(Role::Column)) {
    }
  }

  /// A window that runs only down columns needs a higher tile in the same way.
  void heighten_for_halo() {
    const auto is_cramped = [&](const Step &step) {
      const StepAxis *row = step.axis(Role::Row);
      return row != nullptr && row->zoomed(group_.tile_height()) < row->halo();
    };
    while (group_.nest.loops.empty() && std::ranges::any_of(group_.steps, is_cramped) &&
           doubles(Role::Row)) {
    }
  }

  /// The tile gets wide enough for a warp to take one row, and then high enough for whole stacks.
  void grow_for_stacks() {
    const int64_t points = runs_for_stacks(program_, group_) * output_.run();
    const auto grow = [&](Role role) {
      const Expr &extent = group_.nest.domain[output_.axis(role)->along];
      return group_.tile_points(true) < points &&
             as_integer(extent).value_or(max_extent) >= 2 * group_.tile(role) && doubles(role);
    };
    while (group_.tile_width() < warp_threads * output_.run() && grow(Role::Column)) {
    }
    while (grow(Role::Row)) {
    }
  }

  /// Doubles one of the tile's extents, if the schedule leaves it free and the tile then fits.
  bool doubles(Role role) {
    if (group_.is_given(role)) return false;
    group_.set_tile(role, group_.tile(role) * 2);
    if (fits()) return true;
    group_.set_tile(role, group_.tile(role) / 2);
    fits();
    return false;
  }

  /// Halves one of the tile's extents that the schedule leaves free.
  bool shrink(int64_t least_height) {
    const auto halve = [&](Role role, int64_t least) {
      const int64_t extent = group_.tile(role);
      if (group_.is_given(role) || extent <= least || extent % (2 * output_.share(role)) != 0)
        return false;
      group_.set_tile(role, extent / 2);
      return true;
    };
    return halve(Role::Column, warp_threads) ||
           ((least_height == 1 || !group_.nest.shares_rows()) && halve(Role::Row, least_height));
  }

  /// Readers come first, since a tile must hold all that their padded runs read.
  bool fits() {
    const std::vector<Step *> steps = group_.all_steps();
    for (Step *step : llvm::reverse(steps)) {
      if (needs_.contains(step)) lay_out(*step);
    }
    return fast_bytes_of(program_, group_, target_) <= target_.fast_bytes;
  }

  void lay_out(Step &step) {
    const StepAxis &column = *step.axis(Role::Column);
    const auto position = static_cast<size_t>(&column - step.axes.data());
    const int64_t tile = column.zoomed(group_.tile_width());
    int64_t begin = column.lo;
    int64_t end = tile + column.hi;
    int64_t multiple = step.run();
    const bool is_tile = group_.is_staged(step) && !step.is_private();
    for (const Use &use : is_tile ? uses_of(group_, step.arrays[0]) : std::vector<Use>()) {
      const Offset offset =
          scaled_offset_of(*use.step, use.read->args[position]).value_or(Offset());
      begin = std::min(begin, offset.least_at(use.step->origin));
      end = std::max(end, offset.most_at(use.step->origin + use.step->width - 1) + 1);
      if (use.step->run() > 1)
        multiple = std::max(
            multiple, piece_of(use.step->run(), offset, program_[step.arrays[0]].storage_type()));
    }
    // Its loads are aligned if its runs start where the tile's do.
    const std::optional<RunNeeds> &needs = needs_.at(&step);
    if (needs && needs->reads_memory && !step.is_queue)
      begin = llvm::divideFloorSigned(begin, step.run()) * step.run();
    step.origin = begin;
    step.width = round_up(end - begin, multiple);
    // With an odd number of words in a row, the threads that fill a column are in different banks.
    const int64_t word = step.is_transposed()
                             ? std::max(4 / bytes_of(program_[step.arrays[0]].storage_type()), 1)
                             : 0;
    if (word > 0) step.width = (round_up(step.width, word) / word | 1) * word;
  }

  const Program &program_;
  const Plan &plan_;
  const Schedule &schedule_;
  Group &group_;
  Step &output_;
  const Target &target_;
  GivenAxis given_rows_;
  GivenAxis given_columns_;
  /// For the steps that have columns.
  std::map<Step *, std::optional<RunNeeds>> needs_;
  bool has_tiles_ = false;
};

}  // namespace

void plan_blocks(Planned &planned, const Target &target) {
  for (PlannedPipeline &each : planned.pipelines) {
    for (Group &group : each.plan.groups) {
      if (group.runs_on(target).is_gpu) BlockPlanner(planned.program, each, group, target).run();
    }
  }
}

}  // namespace sluice
