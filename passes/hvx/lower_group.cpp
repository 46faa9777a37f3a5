#include "passes/hvx/lower_group.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/analysis/simplify.h"
#include "passes/hvx/lower_strip.h"
#include "passes/hvx/sinks.h"
#include "passes/hvx/totals.h"
#include "passes/plan/cost_model.h"

namespace sluice::hvx {
namespace {

constexpr int64_t run_length = 16384;
/// vhist counts up to 65,535 values at a time.
constexpr int64_t histogram_tile_height = 62;
constexpr int64_t histogram_tile_width = 1024;
constexpr int64_t long_points_per_call = 16;
/// Scalar code for so few points is no cliff.
constexpr double most_silent_points = 256;
constexpr int64_t least_vector_terms = 32;
/// Short ranges inside a long one are written out, for vectors to take, up to this much work.
constexpr double most_written_out_work = 1000;

bool is_worth_vectors(const ReductionRange &range) {
  return range.count().value_or(max_extent) >= least_vector_terms;
}

class GroupLowerer {
 public:
  GroupLowerer(Module &module, LoweredPipeline &lowered, size_t index, const Target &target)
      : module_(module),
        lowered_(lowered),
        index_(index),
        target_(target),
        group_(lowered.plan.groups[index]),
        planned_(group_),
        constants_(module.constants) {}

  Kernel run() {
    try {
      return as_vectors();
    } catch (const Obstacle &obstacle) {
      return as_scalars(obstacle);
    }
  }

 private:
  void start_again() {
    group_ = planned_;
    module_.constants = constants_;
  }

  Kernel as_vectors() {
    int64_t height = planned_.tile_height;
    int64_t width = planned_.tile_width;
    if (!planned_.given_tile && planned_.output().axis(StepAxis::Role::Row) == nullptr) {
      width = run_length;
    } else if (!planned_.given_tile && is_histogram(planned_)) {
      height = histogram_tile_height;
      width = histogram_tile_width;
    }
    for (bool needs_byte_lanes = false; width >= hvx_vector_bytes;) {
      start_again();
      group_.tile_height = height;
      group_.tile_width = width;
      group_.fast_bytes = 0;
      KernelBuilder builder(module_, lowered_, index_, target_);
      Workspace workspace(builder, group_);
      try {
        lower_strip(workspace, needs_byte_lanes);
      } catch (const NeedsByteLanes &) {
        needs_byte_lanes = true;
        continue;
      }
      if (group_.fast_bytes <= target_.fast_bytes) return finish(workspace);
      if (group_.given_tile) break;
      width /= 2;
    }
    throw Obstacle{
        fmt::format("its line buffers would take more than {} KiB", target_.fast_bytes / 1024)};
  }

  Kernel finish(Workspace &workspace) {
    group_.uses_vectors = true;
    if (is_small()) group_.scalar_work.clear();
    for (Placement &placement : group_.placements) {
      if (workspace.in_registers.contains(placement.array)) placement.reason += ", from registers";
    }
    return workspace.builder.kernel();
  }

  [[nodiscard]] bool is_small() const {
    return std::ranges::all_of(group_.domain,
                               [](const Expr &extent) { return extent->op == Op::Constant; }) &&
           typical_points(group_.domain) <= most_silent_points;
  }

  Kernel as_scalars(const Obstacle &obstacle) {
    start_again();
    if (!group_.given_tile && group_.steps.size() == 1 && group_.tile_height == 1 &&
        has_long_reduction(group_.output().value))
      group_.tile_width = long_points_per_call;
    KernelBuilder builder(module_, lowered_, index_, target_);
    Workspace workspace(builder, group_);
    builder.lower_reduction = [&](const Expr &reduction, Block &block) {
      return lower_reduction(workspace, reduction, block);
    };
    Kernel kernel = lower_to_strips(builder);
    group_.uses_vectors = has_vector_total_ && !refused_total_;
    if (group_.uses_vectors) return kernel;

    const Obstacle &cause =
        refused_total_ && (is_small() || has_vector_total_) ? *refused_total_ : obstacle;
    group_.scalar_reason = cause.reason;
    kernel.description += fmt::format("{}It is scalar code, because {}.",
                                      kernel.description.empty() ? "" : " ", cause.reason);
    const bool has_long_loop = contains(group_.output().value, [](const Expr &e) {
      return e->op == Op::Reduce && points_of(e) > most_silent_points;
    });
    if (!is_small() || has_long_loop)
      workspace.warn(cause.stage.value_or(stage()), "is scalar code, because " + cause.reason);
    return kernel;
  }

  [[nodiscard]] ArrayId stage() const { return group_.output().arrays.back(); }

  /// Vectors go along the last long range.
  Expr lower_reduction(Workspace &workspace, const Expr &reduction, Block &block) {
    std::vector<ReductionRange> ranges = ranges_of(reduction);
    const Reduction kind = reduction->reduction;
    if (kind == Reduction::Each || std::ranges::none_of(ranges, is_worth_vectors)) return nullptr;
    Expr term = reduction->args.back();
    if (ranges.size() > 1 && !is_float(term->type)) {
      const ReductionRange last = ranges.back();
      ranges.pop_back();
      const int64_t count = last.count().value_or(0);
      if (count > 0 && count <= most_channels &&
          static_cast<double>(count) * work_of(module_.program, term) <= most_written_out_work) {
        Exprs terms;
        for (int64_t i = 0; i < count; i++)
          terms.push_back(substitute(term, {last.var}, {value_at(last, integer(i))}));
        term = simplify(module_.program, join(combiner_of(kind), terms));
      } else {
        term = reduce(kind, {last}, term, reduction->span);
      }
      return flatten(module_.program, reduce(kind, ranges, term, reduction->span), block,
                     workspace.builder.lower_reduction);
    }
    try {
      Expr value = vector_total(workspace, reduction, stage(), block);
      has_vector_total_ = true;
      return value;
    } catch (const Obstacle &obstacle) {
      if (!has_long_reduction(term)) refused_total_ = obstacle;
      return nullptr;
    }
  }

  Module &module_;
  LoweredPipeline &lowered_;
  size_t index_;
  const Target &target_;
  Group &group_;
  /// What a failed attempt must leave as it was.
  Group planned_;
  std::vector<NamedConstant> constants_;
  bool has_vector_total_ = false;
  std::optional<Obstacle> refused_total_;
};

}  // namespace

Kernel lower_group(Module &module, LoweredPipeline &lowered, size_t index, const Target &target) {
  return GroupLowerer(module, lowered, index, target).run();
}

}  // namespace sluice::hvx
