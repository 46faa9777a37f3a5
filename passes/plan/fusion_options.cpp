#include "passes/plan/fusion_options.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>

#include "ir/rounded_products.h"
#include "passes/analysis/read_patterns.h"
#include "passes/plan/borders.h"
#include "passes/plan/cost_model.h"
#include "passes/plan/inlining.h"
#include "passes/plan/scalar_work.h"
#include "passes/plan/schedule/given_loops.h"
#include "passes/plan/shapeless_memory.h"
#include "passes/plan/shared_reductions.h"
#include "passes/tuning/cpu.h"
#include "passes/tuning/hvx.h"

namespace sluice {
namespace {

constexpr double least_finer_ratio = 1.5;

/// Inlining stops here whatever it saves, so that kernels stay readable and compile quickly.
constexpr size_t most_inlined_copies = 256;
/// Branches cannot share what is inlined in them, so their copies multiply down a chain of stages.
constexpr size_t most_guarded_repeats = 16;
constexpr double most_inlined_work = 100'000;

double reads_per_value(const std::vector<Use> &uses) {
  double reads = 0;
  for (const Use &use : uses) reads += use.repeats;
  return reads;
}

bool is_read_once_per_point(const std::vector<Use> &all) {
  const Use &use = all[0];
  return all.size() == 1 && use.repeats == 1 &&
         std::ranges::all_of(use.step->axes,
                             [&](const StepAxis &axis) { return uses(use.read, axis.var); });
}

double nodes_in(const Expr &e) {
  double nodes = 0;
  for_each_node(e, [&](const Expr &) { nodes++; });
  return nodes;
}

size_t loops_in(const Expr &e) {
  size_t loops = 0;
  for_each_node(e, [&](const Expr &node) {
    if (node->op == Op::Reduce) loops += node->vars.size();
  });
  return loops;
}

/// A C compiler also spends an instruction or two on each narrow value that it reads and widens,
/// and on each that it saturates.
double work_of_stage(const Program &program, const Array &stage, const Target &target) {
  double work = work_of(program, stage.definition);
  for_each_node(stage.definition, [&](const Expr &node) {
    if (node->op == Op::Cast && node->args[0]->op == Op::Read && bytes_of(node->args[0]->type) == 1)
      work += tuning_of(target).widening_work;
    const bool saturates =
        node->op == Op::SatCast ||
        (node->op == Op::Cast && is_integer(node->type) && is_float(node->args[0]->type));
    if (saturates && target.is_plain_c()) work += cpu::saturating_work;
  });
  return work;
}

/// That of all the stages with no shape that lead to it, each taken once.
double work_of_chain(const Program &program, const Array &stage, std::set<ArrayId> &seen) {
  double work = 0;
  for (const ArrayId id : arrays_read_by(program, stage.definition)) {
    if (program[id].is_shapeless() && program[id].reason_to_store.empty() && seen.insert(id).second)
      work += work_of(program, program[id].definition) + work_of_chain(program, program[id], seen);
  }
  return work;
}

class OptionFinder {
 public:
  OptionFinder(const Program &program, const Group &group, ArrayId id, const std::vector<Use> &uses,
               const Target &target, const Schedule &schedule)
      : program_(program),
        group_(group),
        id_(id),
        stage_(program[id]),
        uses_(uses),
        target_(target),
        tuning_(tuning_of(target)),
        must_stage_(staging_line(program, schedule, stage_, group) != nullptr),
        must_inline_(line_in(program, schedule, Directive::Kind::Inline, stage_, group) != nullptr),
        work_(work_of_stage(program, stage_, target)) {}

  FusionOption run() {
    const bool crosses = std::ranges::any_of(uses_, [&](const Use &use) {
      return may_cross_border(program_, group_, *use.step, use.read);
    });
    // Weights that are read at constant indices often fold away.
    if (!must_stage_ && std::ranges::all_of(uses_, [&](const Use &use) { return folds(use); }))
      return {.reason = "its values are constants"};
    option_ = inlined(work_ + (crosses ? tuning_.border_work : 0));
    if (must_inline_) return reduction_in_tile().value_or(option_);
    if (target_.is_plain_c() && !must_stage_) {
      if (work_ <= cpu::trivial_work && !contains(stage_.definition, is_read) &&
          std::isfinite(option_.cost))
        return inlined(1);
      std::set<const Step *> readers;
      for (const Use &use : uses_) readers.insert(use.step);
      if (std::ranges::any_of(readers, [](const Step *step) { return count_look_ups(*step) > 0; }))
        option_ = inlined(1 + (work_ - 1) * tuning_.look_up_penalty);
      for (const Step *reader : readers) option_.cost += cost_of_making_scalar(*reader);
    }
    if (std::optional<RowStage> shared = row_stage_for(program_, group_, id_, uses_, target_)) {
      return {.cost = option_.load_cost + typical_points(shape_in_memory(stage_)) * work_,
              .load_cost = option_.load_cost,
              .for_rows = std::move(shared),
              .reason = "the threads of each row find it together, and then all use it"};
    }
    if (!must_stage_) {
      if (const std::optional<FusionOption> option = reduction_in_tile()) return *option;
    }
    if (has_long_reduction(stage_.definition) && !is_read_once_per_point(uses_) && !must_stage_) {
      option_.is_last_resort = true;
      option_.obstacle = {
          "each of its values is a long reduction, which must be finished before it is shared"};
      return option_;
    }
    consider_staging();
    if (target_.selects_vectors && !must_stage_) price_scalar_code();
    if (target_.selects_vectors && (!is_float(stage_.type) || fits_lanes(program_, stage_.type)) &&
        crosses && !copied_array(program_, stage_)) {
      option_.is_last_resort = true;
      option_.obstacle = {"vector code applies a border only to an array in memory",
                          fmt::format("give the border to the input instead of {}", stage_.name)};
    }
    return option_;
  }

 private:
  [[nodiscard]] bool folds(const Use &use) const {
    return std::ranges::all_of(use.read->args, is_entry_value) &&
           stage_value(program_, group_, *use.step, use.read)->op == Op::Constant;
  }

  /// What a reader that has no look-up loses by getting one from the stage.
  [[nodiscard]] double cost_of_making_scalar(const Step &reader) const {
    const auto use = std::ranges::find(uses_, &reader, &Use::step);
    const Step inlined{.axes = reader.axes,
                       .value = substitute(stage_.definition, stage_.indices, use->read->args)};
    const double work = work_of(program_, reader.value);
    if (use->repeats != 1 || work < cpu::least_work_beside_look_up || count_look_ups(reader) > 0 ||
        count_look_ups(inlined) == 0)
      return 0;
    return typical_points(group_.nest.domain) * density_of(group_, reader, target_) * work *
           (tuning_.look_up_penalty - 1);
  }

  /// Whether the one read is in the last step, at its own index on just the axes with these roles.
  [[nodiscard]] bool is_read_along(std::initializer_list<StepAxis::Role> roles) const {
    const Use &use = uses_[0];
    if (uses_.size() > 1 || use.step != &group_.output() || use.is_guarded || group_.is_update)
      return false;
    Exprs indices = use.read->args;
    for (const StepAxis &axis : use.step->axes) {
      const size_t found =
          std::erase_if(indices, [&](const Expr &e) { return is_ref(e, axis.var); });
      if (axis.role != StepAxis::Role::Fixed && (found > 0) != llvm::is_contained(roles, axis.role))
        return false;
    }
    return indices.empty();
  }

  /// Reductions that a tile has a place for, where each value is computed once.
  [[nodiscard]] std::optional<FusionOption> reduction_in_tile() const {
    using enum StepAxis::Role;
    if (target_.selects_vectors) return std::nullopt;
    const Step &output = group_.output();
    FusionOption option{.cost = option_.load_cost + typical_points(shape_in_memory(stage_)) * work_,
                        .load_cost = option_.load_cost};
    const auto has_stages = [&](const Expr &e) { return has_stages_for_each(program_, e); };
    if (contains(stage_.definition, has_stages) && is_read_along({Outer, Row, Column}) &&
        uses_[0].repeats == 1) {
      option.reason = "its reduction goes around the tile";
      return option;
    }
    if (target_.is_gpu || !has_long_reduction(stage_.definition) || group_.is_given(Column) ||
        group_.steps.size() > 1 || group_.marched_axis(output) != output.axis(Row) ||
        output.axis(Plane) != nullptr || output.axis(Row) == nullptr ||
        output.axis(Fixed) != nullptr || !is_read_along({Outer, Row}))
      return std::nullopt;
    option.is_for_each_row = true;
    option.reason = "it is found once for each row, which is then in cache";
    return option;
  }

  [[nodiscard]] FusionOption inlined(double work) const {
    const double share = share_of_copies_computed(program_, group_, uses_, work, target_);
    FusionOption option{.cost = share * cost_of_inlining(group_, uses_, work, target_),
                        .load_cost = share * cost_of_inlining(group_, uses_, 1, target_)};
    // Threads share a long reduction wherever it is.
    if (!has_long_reduction(stage_.definition))
      option.cost += (option.cost - option.load_cost) *
                     (idle_factor(program_, group_, shape_in_memory(stage_), target_) - 1);
    option.reason = must_inline_                                 ? "the schedule says so"
                    : uses_.size() == 1 && uses_[0].repeats == 1 ? "it is read once at each point"
                    : share < 1 ? "a thread's neighbouring points share its values"
                                : "computing it again costs less than keeping it";
    size_t copies = uses_.size();
    for (const Use &use : uses_) copies += use.guarded_again;
    if (copies > uses_.size() + most_guarded_repeats) {
      option.is_last_resort = true;
      option.obstacle = {"many branches would each need a copy of its definition"};
    }
    const bool is_too_large =
        static_cast<double>(copies) * nodes_in(stage_.definition) > most_inlined_work ||
        copies * loops_in(stage_.definition) > tuning_.most_inlined_loops;
    if (copies > most_inlined_copies || (uses_.size() > 1 && is_too_large)) {
      option.cost = HUGE_VAL;
      option.obstacle = {
          fmt::format("{} copies of its definition would make the kernel too large", copies)};
    }
    return option;
  }

  [[nodiscard]] std::variant<Step, Obstacle> cover() const {
    std::vector<std::string> axis_names;
    axis_names.reserve(stage_.rank());
    for (const Var &index : stage_.indices) axis_names.push_back(index->name);
    // A table, where there is one, serves more reads than a tile with other axes would.
    std::variant<Step, Obstacle> found = covering_step(group_, uses_, axis_names, target_, false);
    if (std::holds_alternative<Obstacle>(found)) {
      if (std::optional<Step> table = table_step(group_, uses_, stage_, target_)) found = *table;
    }
    if (std::holds_alternative<Obstacle>(found) && (must_stage_ || has_split_reduction(group_)))
      found = covering_step(group_, uses_, axis_names, target_, true);
    if (auto *step = std::get_if<Step>(&found)) {
      step->arrays = {id_};
      if (target_.is_gpu && reads_around(stage_)) plan_border_fill(program_, group_, *step);
    }
    return found;
  }

  /// Otherwise the border is no more than a choice of where to load from.
  [[nodiscard]] bool reads_around(const Array &stage) const {
    return contains(stage.definition, [&](const Expr &e) {
      return e->op == Op::Read && !e->args.empty() &&
             (program_[e->array].kind == Array::Kind::Stage ||
              !equal(e->args, values_of(stage.indices)));
    });
  }

  /// That of the stages which it reads, and which inlining would repeat along with it.
  [[nodiscard]] double work_behind() const {
    double work = 0;
    for (const ArrayId id : arrays_read_by(program_, stage_.definition)) {
      if (program_[id].is_shapeless()) work += work_of(program_, program_[id].definition);
    }
    return work;
  }

  /// How often inlining would compute each value.
  [[nodiscard]] double inlined_repeats() const {
    return option_.load_cost / typical_points(shape_in_memory(stage_));
  }

  /// What inlining costs on `c` beyond the stage's own work.
  [[nodiscard]] double cost_behind() const {
    const double repeats = inlined_repeats();
    return target_.is_plain_c() && !group_.spans_rows() && repeats > 1
               ? option_.load_cost * (1 - 1 / repeats) * work_behind()
               : 0;
  }

  /// What is behind a stage may be staged in its turn, so it counts only against memory.
  [[nodiscard]] bool prefers_staging(double cost) const {
    if (cost < option_.cost || must_stage_) return true;
    const Exprs shape = shape_in_memory(stage_);
    const double in_memory =
        option_.load_cost + cost_of_memory(shape, stage_.storage_type(), work_, target_);
    return shape.size() == stage_.rank() && cost < in_memory &&
           in_memory < option_.cost + cost_behind();
  }

  /// Whether a GPU's kernel must end somewhere behind the stage, and best ends here, where its
  /// tiles have no halo of rows yet.
  [[nodiscard]] bool crosses_windows(Step step) const {
    const StepAxis *row = step.axis(StepAxis::Role::Row);
    const StepAxis *column = step.axis(StepAxis::Role::Column);
    if (!target_.is_gpu || row == nullptr || column == nullptr || row->halo() > 0 ||
        2 * column->halo() < tuning_.least_tile_width)
      return false;
    const int64_t rows = rows_behind(program_, stage_);
    step.axes[step.position_of(*row)].hi += rows;
    return 2 * rows >= tuning_.tile_height &&
           !has_room_for(program_, group_, step, stage_.storage_type(), target_);
  }

  /// Whichever of the stage and its readers could be vector code would be scalar with the other.
  void price_scalar_code() {
    const bool is_scalar = needs_scalars(program_, stage_);
    const bool follows_lanes = std::ranges::any_of(uses_, [](const Use &use) {
      const StepAxis *column = use.step->axis(StepAxis::Role::Column);
      return column != nullptr && uses(use.read, column->var);
    });
    if (!follows_lanes || !fits_lanes(program_, stage_.storage_type()) ||
        is_scalar == needs_scalars(program_, group_))
      return;
    double lost = option_.cost - option_.load_cost;
    if (is_scalar) {
      lost = 0;
      for (const Step &step : group_.steps)
        lost += typical_points(group_.nest.domain) * work_of(program_, step.value);
    }
    option_.cost += (hvx::scalar_penalty - 1) * lost;
    option_.obstacle = {is_scalar ? "it is scalar code, and would make its readers so"
                                  : "it can be vector code, which its readers cannot"};
  }

  void consider_staging() {
    std::variant<Step, Obstacle> found = cover();
    Obstacle obstacle{"other tiles would repeat too much of it"};
    if (auto *step = std::get_if<Step>(&found); step == nullptr) {
      obstacle = std::get<Obstacle>(found);
    } else if (!has_room_for(program_, group_, *step, stage_.storage_type(), target_)) {
      obstacle = {fmt::format("the kernel's {} KiB of fast memory would not hold it",
                              target_.fast_bytes / 1024),
                  fmt::format("give {} a smaller `tile` in a schedule",
                              program_[group_.written().back()].name)};
    } else if (!must_stage_ && crosses_windows(*step)) {
      obstacle = {
          "a tile would need both its long window down columns and its readers' along rows"};
    } else if (const double cost = cost_of_staging(group_, uses_, *step, work_, target_);
               prefers_staging(cost)) {
      option_.cost = cost;
      option_.staged = std::move(*step);
      option_.reason =
          must_stage_ ? "the schedule says so"
          : std::ranges::none_of(option_.staged->axes, &StepAxis::is_tiled)
              ? "it is small, and any point may read any of it"
          : reads_per_value(uses_) < 1.5
              ? "its readers are estimated to be faster without its code"
              : fmt::format("each value is read about {:.0f} times", reads_per_value(uses_));
    }
    if (must_stage_ && !option_.staged) {
      option_ = {.cost = HUGE_VAL, .obstacle = obstacle};
      return;
    }
    const double repeats = inlined_repeats();
    if (!option_.staged) option_.cost += cost_behind();
    if (repeats < 1.5 && idle_factor(program_, group_, shape_in_memory(stage_), target_) > 1) {
      obstacle.reason = "its reader has too few threads, which would do its work step by step";
    } else {
      obstacle.reason += fmt::format(", and inlining would compute each value {} times",
                                     repeats > 99 ? "many" : fmt::format("about {:.2g}", repeats));
    }
    option_.obstacle = obstacle;
  }

  const Program &program_;
  const Group &group_;
  ArrayId id_;
  const Array &stage_;
  const std::vector<Use> &uses_;
  const Target &target_;
  const Tuning &tuning_;
  bool must_stage_;
  bool must_inline_;
  double work_;
  FusionOption option_;
};

/// The memory traffic of the larger stages that it reads, as a pyramid's level does. Each kernel
/// that takes the stage in must read those, in place of the stage.
double cost_of_finer_stages(const Program &program, const Array &stage, const Target &target) {
  std::set<ArrayId> operands;
  for (const Expr &read : stage_reads_in(program, stage.definition)) operands.insert(read->array);
  double bytes = 0;
  for (const ArrayId id : operands) {
    const Exprs shape = shape_in_memory(program[id]);
    if (shape.size() == stage.rank() &&
        typical_points(shape) > least_finer_ratio * typical_points(shape_in_memory(stage)))
      bytes += typical_points(shape) * bytes_of(program[id].storage_type());
  }
  return bytes * tuning_of(target).memory_work_per_byte;
}

bool may_meet(const Use &a, const Use &b) {
  return llvm::all_of(llvm::zip(a.read->args, b.read->args), [](const auto &pair) {
    const auto &[one, other] = pair;
    return one->op != Op::Constant || other->op != Op::Constant || equal(one, other);
  });
}

bool is_repeated(const Plan &plan, ArrayId stage, const std::vector<FusionOption> &options) {
  if (options.size() != 1) return !options.empty();
  if (options[0].staged || options[0].for_rows || options[0].is_for_each_row) return false;
  const std::vector<Use> uses = uses_of(plan.groups[options[0].group], stage);
  for (const auto &[i, use] : llvm::enumerate(uses)) {
    const auto meets = [&own = use](const Use &other) { return may_meet(own, other); };
    if (use.guarded_again > 0 || llvm::any_of(llvm::drop_begin(uses, i + 1), meets)) return true;
  }
  return false;
}

}  // namespace

FusionOption option_in(const Program &program, const Group &group, ArrayId id,
                       const std::vector<Use> &uses, const Target &target,
                       const Schedule &schedule) {
  return OptionFinder(program, group, id, uses, target, schedule).run();
}

std::optional<Obstacle> obstacle_to_fusing(const Program &program, const Array &stage,
                                           const std::vector<FusionOption> &options,
                                           const Target &target, bool is_forced) {
  const Exprs shape = shape_in_memory(stage);
  if (shape.size() != stage.rank()) return std::nullopt;
  const auto cost_of = [&](const FusionOption &option) {
    return option.is_last_resort && !is_forced ? HUGE_VAL : option.cost;
  };
  double saving =
      cost_of_memory(shape, stage.storage_type(), work_of_stage(program, stage, target), target);
  for (const FusionOption &option : options) saving += option.load_cost - cost_of(option);
  const bool is_possible = std::ranges::all_of(
      options, [](const FusionOption &option) { return std::isfinite(option.cost); });
  double reads = 0;
  for (const FusionOption &option : options) reads += option.load_cost;
  // Each further kernel that takes the stage in repeats what leads to it too. Only on a DSP is that
  // dear, next to memory.
  if (options.size() > 1 && target.selects_vectors) {
    std::set<ArrayId> seen;
    const double repeated =
        std::accumulate(options.begin(), options.end(), -typical_points(shape),
                        [&](double sum, const FusionOption &option) {
                          return sum + std::min(option.load_cost, typical_points(shape));
                        });
    saving -= std::max(repeated, 0.0) * work_of_chain(program, stage, seen);
  }
  if (target.is_plain_c() && !options.empty()) {
    const bool is_inlined_again =
        !options[0].staged && reads > least_finer_ratio * typical_points(shape);
    const size_t more_reads = std::max<size_t>(options.size() - 1, is_inlined_again ? 1 : 0);
    saving -= static_cast<double>(more_reads) * cost_of_finer_stages(program, stage, target);
  }
  const bool has_loose_bounds =
      stage.is_shapeless() && typical_points(shape) > most_values_per_read * reads;
  if (saving >= 0 || (is_possible && (is_forced || has_loose_bounds))) return std::nullopt;
  Obstacle obstacle = std::ranges::max_element(options, {}, cost_of)->obstacle;
  if (options.size() > 1)
    obstacle.reason =
        fmt::format("{} kernels read it; in one, {}", options.size(), obstacle.reason);
  obstacle.yields_to_schedule = is_possible;
  return obstacle;
}

void round_repeated_products(Program &program, const Plan &plan, ArrayId stage,
                             const std::vector<FusionOption> &options) {
  if (!has_fusable_product(program[stage].definition) || !is_repeated(plan, stage, options)) return;
  const bool is_value_added = llvm::any_of(options, [&](const FusionOption &option) {
    const Group &group = plan.groups[option.group];
    return llvm::any_of(group.all_steps(), [&](const Step *step) {
      const bool ends_in_terms = group.takes_whole_rows() && !group.is_staged(*step);
      return adds_read_of(step->value, stage, ends_in_terms);
    });
  });
  round_products(program, stage, is_value_added);
}

}  // namespace sluice
