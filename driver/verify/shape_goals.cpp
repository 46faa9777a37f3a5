#include "driver/verify/shape_goals.h"

#include <llvm/Support/MathExtras.h>

#include <ranges>

#include "ir/linear.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// Past the last whole tile. It is odd, and longer than a GPU's run of bytes.
constexpr int64_t ragged_columns = 19;
constexpr int64_t ragged_rows = 3;
/// Of a loop in a kernel: enough for several of the blocks that keep a long sum accurate.
constexpr int64_t long_reduction = 8192 + ragged_columns;
constexpr int64_t largest_size = 1 << 24;
constexpr int most_repairs = 32;

int64_t value_in(const Expr &extent, const EntryValues &entry) {
  return evaluate_entry(extent, entry).integer;
}

class GoalFinder {
 public:
  GoalFinder(const Pipeline &pipeline, const LoweredPipeline &lowered, const Target &target)
      : lowered_(lowered), target_(target) {
    // hvx may have checked the source again, and so have variables of its own.
    for (size_t i = 0; i < pipeline.sizes.size(); i++)
      known_[lowered.pipeline.sizes[i].var] = value_of(pipeline.sizes[i].var);
    for (size_t i = 0; i < pipeline.parameters.size(); i++) {
      if (const Var &scalar = lowered.pipeline.parameters[i].scalar)
        known_[scalar] = value_of(pipeline.parameters[i].scalar);
    }
    for_each_instruction(lowered.pipeline.body, [&](const Instruction &instruction) {
      if (const auto *compute = instruction.as<Compute>();
          compute != nullptr && compute->kind == Compute::Kind::Constant)
        known_[compute->var] = on_entry(compute->value);
      // What is asked of a range that depends on a counter holds at least at the loop's start.
      if (const auto *loop = instruction.as<Loop>(); loop != nullptr && loop->counter)
        known_[loop->counter] = on_entry(loop->start);
    });
  }

  std::vector<ShapeGoal> run() {
    for (size_t i = 0; i < lowered_.plan.groups.size(); i++) {
      const Group &group = lowered_.plan.groups[i];
      add_tiles(group);
      add_long_loops(group);
      if (group.nest.shares_rows() && !group.nest.tiles.empty() &&
          group.nest.tiles.back().axis + 1 == group.nest.domain.size())
        add_split(group);
      if (group.is_update)
        add_sweeps(group, std::ranges::count(lowered_.kernels, i, &Kernel::group) > 1);
    }
    return std::move(goals_);
  }

 private:
  /// `e` in terms of the pipeline's entry values, or null if it depends on anything else.
  [[nodiscard]] Expr on_entry(const Expr &e) const {
    if (e == nullptr || e->op == Op::Constant) return e;
    if (e->op == Op::Variable) return known_.contains(e->vars[0]) ? known_.at(e->vars[0]) : nullptr;
    if (!is_scalar_operation(e->op)) return nullptr;
    Exprs args;
    for (const Expr &arg : e->args) {
      if (args.emplace_back(on_entry(arg)) == nullptr) return nullptr;
    }
    return with_args(e, std::move(args));
  }

  /// The extent at which one tile has whole tiles, or the halo if that is more, on both sides.
  static std::vector<Demand> past_interior(const Group &group, const StepAxis *own) {
    if (own == nullptr) return {};
    int64_t before = 1;
    int64_t after = 0;
    for (const Step *step : group.all_steps()) {
      const StepAxis *axis = step->axis_along(own->along);
      if (axis == nullptr) continue;
      const int shrinking = std::max(-axis->zoom, 0);
      before = std::max(before, -axis->lo * (1 << shrinking));
      after = std::max(after, axis->hi * (1 << shrinking));
    }
    const int64_t tile = group.nest.tile(own->along);
    // A CPU's strip may be as wide as any array.
    if (tile >= largest_size) return {};
    return {{group.nest.domain[own->along],
             (llvm::divideCeilSigned(before, tile) + 1) * tile + after +
                 (own->role == Role::Column ? ragged_columns : ragged_rows)}};
  }

  void add(ShapeGoal goal, const Group &group) {
    // Scalar code is too slow under QEMU for more than it needs.
    const bool is_slow = target_.selects_vectors && !group.scalar_reason.empty();
    if (goal.demands.empty() || (goal.is_optional && is_slow)) return;
    // The kernel must have something to do along its other axes.
    for (const Expr &extent : group.nest.domain) goal.demands.push_back({extent, 2});
    for (Demand &demand : goal.demands) demand.extent = on_entry(demand.extent);
    std::erase_if(goal.demands, [](const Demand &demand) { return demand.extent == nullptr; });
    goal.description += " " + group.name;
    goals_.push_back(std::move(goal));
  }

  void add_tiles(const Group &group) {
    for (const StripPart &part : group.strip_consumer ? std::vector<StripPart>() : group.strip) {
      const int64_t step =
          as_integer(part.step).value_or(static_cast<int64_t>(linearize(part.step).range().lo));
      add({"the seams between the strips along " + group.axis_name(part.axis) + " of",
           {{group.nest.domain[part.axis], 2 * step + 1}}},
          group);
    }

    const std::vector<Demand> rows = past_interior(group, group.output().axis(Role::Row));
    const std::vector<Demand> columns = past_interior(group, group.output().axis(Role::Column));
    std::vector<Demand> both = rows;
    both.insert(both.end(), columns.begin(), columns.end());
    // Only a GPU has other code for a tile that touches no edge.
    add({"an interior tile of", both, !group.runs_on(target_).is_gpu}, group);
    if (!rows.empty() && !columns.empty())
      add({"a corner where four tiles meet in",
           {{rows[0].extent, group.tile_height() + ragged_rows},
            {columns[0].extent, group.tile_width() + ragged_columns}},
           true},
          group);
    add({"the seams between the rows of tiles of", rows}, group);
    add({"the seams between the columns of tiles of", columns}, group);
    for (const StepAxis &axis : group.output().axes) {
      if (axis.role == Role::Plane)
        add({"the seams along " + axis.var->name + " of", past_interior(group, &axis)}, group);
    }
  }

  void add_long_loops(const Group &group) {
    std::vector<ReductionRange> ranges = group.nest.reductions;
    for (const Expr &root : group.expressions()) {
      for_each_node(root, [&](const Expr &e) {
        if (e->op != Op::Reduce || e->reduction == Reduction::Each) return;
        for (const ReductionRange &range : ranges_of(e)) ranges.push_back(range);
      });
    }
    if (!group.output().totals.empty() || !group.row_stages.empty())
      ranges.push_back({nullptr, integer(0), group.nest.domain.back()});
    for (const ReductionRange &range : ranges) {
      add({.description = "a long reduction in",
           .demands = {{make(Op::Sub, {range.end, range.start}), long_reduction}},
           .is_optional = range.var != nullptr && !group.nest.reductions.empty(),
           .is_long_reduction = true},
          group);
    }
  }

  /// Several blocks share each line of a scan that `is_split`.
  void add_sweeps(const Group &group, bool is_split) {
    for_each_node(group.output().value, [&](const Expr &e) {
      if (e->op != Op::Reduce || e->reduction != Reduction::Each || e->vars.size() != 1 ||
          e->vars[0]->loop.split == 1)
        return;
      const ReductionRange range = ranges_of(e)[0];
      const Expr length = make(Op::Sub, {range.end, range.start});
      add({"the pieces of the loop of", {{length, 2 * range.var->loop.split + ragged_rows}}},
          group);
      if (is_split)
        add({.description = "the split scan of",
             .demands = {{length, gpu::least_points_to_split + ragged_columns}},
             .is_optional = true},
            group);
    });
  }

  void add_split(const Group &group) {
    const int64_t rows = group.runs_down() ? group.tile_height() : 1;
    ShapeGoal goal{
        .description = "the split reduction of",
        .demands = {{group.nest.domain.back(), gpu::least_points_to_split / rows + ragged_columns}},
        .is_long_reduction = true};
    if (const StepAxis *row = group.output().axis(Role::Row); row != nullptr && group.runs_down())
      goal.demands.push_back({group.nest.domain[row->along], rows + ragged_rows});
    add(std::move(goal), group);
  }

  const LoweredPipeline &lowered_;
  const Target &target_;
  std::map<Var, Expr> known_;
  std::vector<ShapeGoal> goals_;
};

class Grower {
 public:
  Grower(const Pipeline &pipeline, const Givens &givens, EntryValues start)
      : entry(std::move(start)), pipeline_(pipeline) {
    for (const Size &size : pipeline.sizes) free_.push_back(size.var);
    for (const Parameter &parameter : pipeline.parameters) {
      // A record's members give its arrays their shapes, and say what part of them to work on.
      if (parameter.scalar && parameter.record && is_integer(parameter.type))
        free_.push_back(parameter.scalar);
    }
    std::erase_if(free_, [&](const Var &var) { return givens.entry.contains(var); });
  }

  /// Grows one value if that will do, and otherwise all that the extent has.
  bool meet(const Demand &demand) {
    const std::vector<Var> vars = free_in(demand.extent);
    for (const Var &var : vars) {
      if (grow({var}, demand)) return true;
    }
    return grow(vars, demand);
  }

  /// Tries the multiples, and the values near another's, that checks most often ask for.
  bool pass_checks(const ShapeGoal &goal) {
    for (int repair = 0; repair < most_repairs; repair++) {
      const auto failure = std::ranges::find_if(pipeline_.checks, [&](const Check &check) {
        return value_in(check.condition, entry) == 0;
      });
      if (failure == pipeline_.checks.end()) return true;
      if (!mend(failure->condition, goal)) return false;
    }
    return false;
  }

  EntryValues entry;

 private:
  [[nodiscard]] std::vector<Var> free_in(const Expr &e) const {
    std::vector<Var> vars = free_;
    std::erase_if(vars, [&](const Var &var) { return !uses(e, var); });
    return vars;
  }

  [[nodiscard]] EntryValues raised(const std::vector<Var> &vars, int64_t least) const {
    EntryValues values = entry;
    for (const Var &var : vars) {
      if (least <= highest_integer(var->type))
        values[var].integer = std::max(values[var].integer, least);
    }
    return values;
  }

  bool grow(const std::vector<Var> &vars, const Demand &demand) {
    const auto falls_short = [&](int64_t size) {
      return value_in(demand.extent, raised(vars, size)) < demand.least;
    };
    int64_t enough = 1;
    while (enough <= largest_size && falls_short(enough)) enough *= 2;
    if (enough > largest_size) return false;
    entry = raised(
        vars, *std::ranges::partition_point(std::views::iota(enough / 2, enough + 1), falls_short));
    return true;
  }

  bool mend(const Expr &condition, const ShapeGoal &goal) {
    const std::vector<Var> vars = free_in(condition);
    std::multimap<int64_t, Var> changes;
    for (const Var &var : vars) {
      const int64_t now = entry.at(var).integer;
      for (int64_t step = 1; step <= 256; step++)
        changes.emplace(llvm::divideCeilSigned(now + 1, step) * step, var);
      for (const auto &[other, value] : entry) {
        for (int64_t gap = 0; gap <= 64 && uses(condition, other); gap++) {
          for (const int64_t base : {value.integer / 2, value.integer, 2 * value.integer})
            changes.emplace(base + gap, var);
        }
      }
    }
    return std::ranges::any_of(changes, [&](const auto &change) {
      EntryValues changed = raised({change.second}, change.first);
      if (value_in(condition, changed) == 0 || !goal.is_met_by(changed)) return false;
      entry = std::move(changed);
      return true;
    });
  }

  const Pipeline &pipeline_;
  std::vector<Var> free_;
};

}  // namespace

bool ShapeGoal::is_met_by(const EntryValues &entry) const {
  return std::ranges::all_of(demands, [&](const Demand &demand) {
    return value_in(demand.extent, entry) >= demand.least;
  });
}

std::vector<ShapeGoal> shape_goals(const Pipeline &pipeline, const LoweredPipeline &lowered,
                                   const Target &target) {
  return GoalFinder(pipeline, lowered, target).run();
}

std::optional<EntryValues> grown_to_meet(ShapeGoal &goal, const Pipeline &pipeline,
                                         const Givens &givens, EntryValues entry) {
  Grower grower(pipeline, givens, std::move(entry));
  std::erase_if(goal.demands, [&](const Demand &demand) { return !grower.meet(demand); });
  if (!goal.is_met_by(grower.entry) || !grower.pass_checks(goal)) return std::nullopt;
  try {
    require_valid_entry(pipeline, grower.entry);
  } catch (const InputError &) {
    return std::nullopt;
  }
  return std::move(grower.entry);
}

}  // namespace sluice
