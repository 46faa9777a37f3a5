// A CPU's strip narrows until its line buffers fit. On a GPU, the widest element sets the length of
// a run, and the narrowest the width of the tile, whose rows are then whole cache lines.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <bit>

#include "passes/analysis/collisions.h"
#include "passes/cpu/planner.h"
#include "passes/gpu/atomics.h"
#include "passes/gpu/lower_recurrence.h"
#include "passes/gpu/runs.h"
#include "passes/passes.h"
#include "passes/plan/cost_model.h"
#include "passes/plan/staging.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

constexpr int64_t cache_line_bytes = 128;
/// A run shortens, down to 4 columns, until its unrolled loop has no more work than this.
constexpr double most_run_work = 600;
constexpr int64_t most_private_bytes = 16384;
/// Of a histogram whose length is known only at run time. Later bins go straight to memory.
constexpr int64_t first_private_bins = 1024;
constexpr int64_t most_totals_per_thread = 256;

int64_t round_up(int64_t value, int64_t multiple) {
  return llvm::divideCeilSigned(value, multiple) * multiple;
}

int64_t private_bins_of(const Program &program, const Group &group, const Target &target) {
  int64_t bins = 0;
  for_each_node(group.output().value, [&](const Expr &e) {
    const auto is_computed = [&](const Expr &index) {
      return index->op == Op::Variable && !index->vars[0]->is_entry &&
             std::ranges::count(group.output().axes, index->vars[0], &StepAxis::var) == 0;
    };
    if (e->op != Op::Scatter || group.domain.empty() || !has_atomic(program, e, target) ||
        std::ranges::none_of(target_of(e), is_computed))
      return;
    const Array &array = program[e->array];
    const int64_t most = most_private_bytes / bytes_of(array.type);
    bins = 1;
    for (const Expr &extent : array.shape)
      bins = std::min(bins * as_integer(extent).value_or(most + 1), most + 1);
    if (bins > most)
      bins = array.rank() == 1 && !as_integer(array.shape[0]) ? first_private_bins : 0;
  });
  return bins;
}

class TileShaper {
 public:
  TileShaper(const Program &program, const Plan &plan, Group &group, const Target &target)
      : program_(program), plan_(plan), group_(group), target_(target) {
    for (Step *step : group.all_steps()) {
      if (step->axis(Role::Column) == nullptr) continue;
      needs_[step] = run_needs(program, plan, group, *step);
      has_tiles_ = has_tiles_ || (group.is_staged(*step) && !step->initial);
    }
  }

  void run() {
    if (needs_.empty()) return;
    choose_runs(gpu_vector_bytes);
    if (group_.update) group_.private_bins = private_bins_of(program_, group_, target_);
    if (!group_.given_tile) choose_tile();
    if (!fits()) group_.private_bins = 0;
    while (!group_.given_tile && !fits() && shrink()) {
    }
    // Without runs there is no padding, and fusion has made sure of that much room.
    if (!fits()) choose_runs(1);
    while (!group_.given_tile && !fits() && group_.tile_height > 1) group_.tile_height /= 2;
    if (!fits() && !group_.given_tile)
      throw InternalError(group_.name + " does not fit in shared memory");

    if (group_.given_tile && !group_.rounds.empty() &&
        group_.tile_height * group_.tile_width > gpu_block_threads * most_totals_per_thread)
      throw group_.given_tile->refusal(
          fmt::format("a block holds at most {} running totals in registers",
                      gpu_block_threads * most_totals_per_thread));
  }

 private:
  [[nodiscard]] int64_t longest_run(const Step &step, int widest, int64_t most) const {
    int64_t run = std::min(most, gpu_vector_bytes / widest);
    while (run > 4 && static_cast<double>(run) * work_of(program_, step.value) > most_run_work)
      run /= 2;
    while (group_.given_tile && step.axis(Role::Column)->zoomed(group_.tile_width) % run != 0)
      run /= 2;
    return run;
  }

  /// Steps that compute share one length, so that their windows line up. A copy has its own.
  void choose_runs(int64_t most) {
    run_ = most;
    for (const auto &[step, needs] : needs_) {
      if (needs && !step->is_copy) run_ = std::min(run_, longest_run(*step, needs->widest, most));
    }
    for (const auto &[step, needs] : needs_) {
      step->run = !needs || run_ < needs->least ? 1 : run_;
      if (needs && step->is_copy) step->run = longest_run(*step, needs->widest, most);
    }
    // A thread's running totals are for the points that it then writes.
    Step &output = group_.steps.back();
    for (Step &step : group_.steps) {
      if (step.initial) output.run = step.run = std::min(step.run, output.run);
    }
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

  void set_tile(int64_t height, int64_t width) {
    const bool has_rows = group_.output().axis(Role::Row) != nullptr;
    group_.tile_height = has_rows ? height : 1;
    group_.tile_width = has_rows ? width : height * width;
  }

  void choose_tile() {
    const Step &output = group_.output();
    if (group_.takes_whole_rows()) return choose_lanes();
    if (steps_across_rows(program_, group_)) {
      group_.tile_height = 1;
      group_.tile_width = warp_threads;
    } else if (has_long_reduction(output.value) && !has_tiles_) {
      // Each point is much work, so there is a thread for each, in as many blocks as can be.
      set_tile(output.axis(Role::Row) != nullptr ? 4 : 1, 2 * warp_threads * output.run);
    } else if (!has_tiles_) {
      const int64_t rows = group_.private_bins > 0 ? 2 * target_.tile_height : target_.tile_height;
      set_tile(rows, std::max(16 * output.run, warp_threads));
    } else {
      set_tile(target_.tile_height, std::max(cache_line_bytes / narrowest_point(), warp_threads));
      widen_for_halo();
    }
  }

  void choose_lanes() {
    const int64_t run = group_.output().run;
    const std::optional<int64_t> length = as_integer(group_.domain.back());
    if (length && group_.tile_height > 1 && !group_.runs_down && !has_tiles_) {
      const auto runs = static_cast<uint64_t>(llvm::divideCeilSigned(*length, run));
      group_.tile_height =
          gpu_block_threads / std::min(warp_threads, static_cast<int64_t>(std::bit_ceil(runs)));
    }
    const int64_t lanes = gpu_block_threads / group_.tile_height;
    group_.tile_width = lanes * (has_tiles_ ? std::max<int64_t>(run, 4) : run);
  }

  /// Wide halos and coarse stages need a wider tile, or most of its work would be repeated.
  void widen_for_halo() {
    const auto is_cramped = [&](const auto &entry) {
      const StepAxis &column = *entry.first->axis(Role::Column);
      return column.zoomed(group_.tile_width) <
             std::max<int64_t>(4 * column.halo(), entry.first->run);
    };
    while (std::ranges::any_of(needs_, is_cramped)) {
      group_.tile_width *= 2;
      if (fits()) continue;
      group_.tile_width /= 2;
      return;
    }
  }

  bool shrink() {
    const bool can_lower = group_.tile_height > 8 && !group_.takes_whole_rows();
    if (group_.tile_width > warp_threads) {
      group_.tile_width /= 2;
    } else if (can_lower) {
      group_.tile_height /= 2;
    } else {
      return false;
    }
    return true;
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
    const int64_t tile = column.zoomed(group_.tile_width);
    int64_t begin = column.lo;
    int64_t end = tile + column.hi;
    int64_t multiple = step.run;
    const bool is_tile = group_.is_staged(step) && !step.initial;
    for (const Use &use : is_tile ? uses_of(group_, step.arrays[0]) : std::vector<Use>()) {
      const Offset offset =
          scaled_offset_of(*use.step, use.read->args[position]).value_or(Offset());
      begin = std::min(begin, offset.least_at(use.step->origin));
      end = std::max(end, offset.most_at(use.step->origin + use.step->width - 1) + 1);
      if (use.step->run > 1)
        multiple = std::max(
            multiple, piece_of(use.step->run, offset, program_[step.arrays[0]].storage_type()));
    }
    // Its loads are aligned if its runs start where the tile's do.
    const std::optional<RunNeeds> &needs = needs_.at(&step);
    if (needs && needs->reads_memory) begin = llvm::divideFloorSigned(begin, step.run) * step.run;
    step.origin = begin;
    step.width = round_up(end - begin, multiple);
    // With an odd number of words in a row, the threads that fill a column are in different banks.
    const int64_t word = is_transposed(step)
                             ? std::max(4 / bytes_of(program_[step.arrays[0]].storage_type()), 1)
                             : 0;
    if (word > 0) step.width = (round_up(step.width, word) / word | 1) * word;
  }

  const Program &program_;
  const Plan &plan_;
  Group &group_;
  const Target &target_;
  /// For the steps that have columns.
  std::map<Step *, std::optional<RunNeeds>> needs_;
  bool has_tiles_ = false;
  int64_t run_ = 1;
};

}  // namespace

void shape_tiles(Module &module, const Target &module_target) {
  for (LoweredPipeline &lowered : module.pipelines) {
    for (Group &group : lowered.plan.groups) {
      const Target &target = group.runs_on(module_target);
      const auto bytes = [&] { return fast_bytes_of(module.program, group, target); };
      if (target.is_gpu) TileShaper(module.program, lowered.plan, group, target).run();
      if (target.is_plain_c()) group.private_bins = cpu::private_bins_of(module.program, group);
      while (bytes() > most_fast_bytes(group, target) && !group.given_tile) group.tile_width /= 2;
      if (bytes() > target.fast_bytes && group.given_tile)
        throw group.given_tile->refusal(
            fmt::format("it needs more than {} KiB of fast memory", target.fast_bytes / 1024));
      group.fast_bytes = bytes();
    }
  }
}

}  // namespace sluice
