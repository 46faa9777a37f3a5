#include "passes/plan/schedule/honoured_lines.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/print_nest.h"
#include "passes/plan/schedule/given_loops.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;
using Role = StepAxis::Role;
/// What the plan does instead, if it differs.
using Breach = std::optional<std::string>;

class Judge {
 public:
  Judge(const Program &program, const PlannedPipeline &planned, const Directive &line,
        const Target &target)
      : program_(program),
        pipeline_(planned.pipeline),
        plan_(planned.plan),
        line_(line),
        target_(target),
        name_(line.array.text) {}

  [[nodiscard]] bool is_honoured() const {
    switch (line_.kind) {
      case Kind::Stage: return line_.axes.empty() && is_staged();
      case Kind::Materialize: return is_materialized();
      case Kind::Fuse:
        return !unfused() && all_kernels([&](const Group &group) {
          return !writes(group) || computes(group, line_.kernel);
        });
      case Kind::Host:
        return all_kernels([&](const Group &group) {
          return !computes(group, line_.array) || (group.is_on_host && writes(group));
        });
      case Kind::Reorder:
        return all_kernels([&](const Group &group) {
          return !computes(group, line_.array) || is_in_order(group);
        });
      case Kind::Ring: return !breach() && is_staged();
      default: return !breach();
    }
  }

  /// Only for what planning does not itself refuse.
  [[nodiscard]] Breach breach() const {
    if (line_.kind == Kind::Ring) return ring_breach();
    // A stage that nothing needs has no kernel, and no line about it can be broken.
    if (!any_computes(line_.array)) return std::nullopt;
    switch (line_.kind) {
      case Kind::Inline: return not_inlined();
      case Kind::Fuse: return unfused();
      case Kind::Materialize: return line_.kernel.text.empty() ? std::nullopt : unfused();
      case Kind::Vectorize: return scalar_code();
      case Kind::Tile:
      case Kind::Split:
      case Kind::Map:
      case Kind::March:
      case Kind::Registers: return loop_breach();
      default: return std::nullopt;
    }
  }

 private:
  [[nodiscard]] bool all_kernels(llvm::function_ref<bool(const Group &)> test) const {
    return std::ranges::all_of(plan_.groups, test);
  }

  [[nodiscard]] bool computes(const Group &group, const ArrayName &name) const {
    return std::ranges::any_of(group.placements, [&](const Placement &placement) {
      return name.names(program_[placement.array]);
    });
  }

  [[nodiscard]] bool any_computes(const ArrayName &name) const {
    return !all_kernels([&](const Group &group) { return !computes(group, name); });
  }

  /// The array that the line names among the kernel's outputs, or null.
  [[nodiscard]] const Array *written_by(const Group &group, const ArrayName &name) const {
    for (const ArrayId id : group.written()) {
      if (name.names(program_[id])) return &program_[id];
    }
    return nullptr;
  }

  [[nodiscard]] bool writes(const Group &group) const {
    return written_by(group, line_.array) != nullptr;
  }

  [[nodiscard]] bool is_meant(const Group &group) const {
    return line_.kernel.text.empty() || written_by(group, line_.kernel) != nullptr;
  }

  [[nodiscard]] const Placement *placed_otherwise(const Group &group, Placement::Kind kind) const {
    const auto found = std::ranges::find_if(group.placements, [&](const Placement &placement) {
      return line_.array.names(program_[placement.array]) && placement.kind != kind;
    });
    return found == group.placements.end() ? nullptr : &*found;
  }

  // Where stages are.

  [[nodiscard]] Breach not_inlined() const {
    for (const Group &group : plan_.groups) {
      if (const Placement *other =
              is_meant(group) ? placed_otherwise(group, Placement::Kind::Inlined) : nullptr)
        return fmt::format("{} must be in memory: {}", name_, other->reason);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_staged() const {
    return all_kernels([&](const Group &group) {
      if (!is_meant(group)) return true;
      if (computes(group, line_.array))
        return placed_otherwise(group, Placement::Kind::Staged) == nullptr;
      const auto loads_it = [&](const Expr &e) {
        return e->op == Op::Load && line_.array.names(program_[e->array]);
      };
      return !steps_holding(program_, group, line_.array).empty() ||
             !contains(tuple(group.expressions()), loads_it);
    });
  }

  /// The assignments to an output may share its kernel.
  [[nodiscard]] bool is_materialized() const {
    const bool is_output = line_.array.assignment == 0 &&
                           std::ranges::count(pipeline_.parameters, name_, &Parameter::name) != 0;
    return all_kernels([&](const Group &group) {
      if (!computes(group, line_.array)) return true;
      if (std::ranges::any_of(group.written(), [&](ArrayId id) {
            return line_.array.names(program_[id]) && plan_.homes.contains(id) &&
                   plan_.buffer_of(id).strips;
          }))
        return false;
      if (!line_.kernel.text.empty()) return writes(group) && is_meant(group);
      return std::ranges::all_of(group.written(),
                                 [&](ArrayId id) { return line_.array.names(program_[id]); }) &&
             (is_output || placed_otherwise(group, Placement::Kind::Written) == nullptr);
    });
  }

  [[nodiscard]] Breach unfused() const {
    if (!any_computes(line_.array) || !any_computes(line_.kernel) ||
        !all_kernels([&](const Group &group) {
          return !computes(group, line_.array) || !computes(group, line_.kernel);
        }))
      return std::nullopt;
    // Follows the boundaries from the array towards the consumer.
    std::string reason = fmt::format(
        "{} does not read {}, and they are not outputs of one shape that are computed together",
        line_.kernel.text, name_);
    for (const Group &group : plan_.groups) {
      for (const Boundary &boundary : plan_.boundaries) {
        if (boundary.is_read && computes(group, line_.array) &&
            llvm::is_contained(group.written(), boundary.producer))
          reason = fmt::format("{} cannot be fused with {}: {}", program_[boundary.producer].name,
                               program_[boundary.consumer].name, boundary.reason);
      }
    }
    return reason;
  }

  [[nodiscard]] Breach ring_breach() const {
    bool is_read = false;
    for (const Group &group : plan_.groups) {
      if (!is_meant(group)) continue;
      for (const Step *step : steps_holding(program_, group, line_.array)) {
        if (step->ring > 0 && group.axis_name(group.nest.march()->axis) == line_.axes[0].name)
          return std::nullopt;
      }
      is_read = is_read || computes(group, line_.array) ||
                contains(tuple(group.expressions()), [&](const Expr &e) {
                  return e->op == Op::Load && line_.array.names(program_[e->array]);
                });
    }
    if (!is_read) return std::nullopt;
    return fmt::format("no kernel that can march along {} reads {} at fixed distances along it",
                       line_.axes[0].name, name_);
  }

  // Loops.

  /// Its indices, and then the loops of its stores.
  [[nodiscard]] bool is_in_order(const Group &group) const {
    const Array *array = written_by(group, line_.array);
    if (array == nullptr) return false;
    std::vector<const StepAxis *> order;
    order.reserve(group.output().axes.size());
    for (const NestLoop &loop : group.nest.tiles) order.push_back(&group.output().axes[loop.axis]);
    for (const Role role : {Role::Column, Role::Fixed}) {
      for (const StepAxis &axis : group.output().axes) {
        if (axis.role == role && !llvm::is_contained(order, &axis)) order.push_back(&axis);
      }
    }
    auto next = order.begin();
    for (const Directive::Axis &named : line_.axes) {
      const StepAxis *axis = axis_named(group, *array, named.name);
      const bool is_counter =
          axis == nullptr && &named == &line_.axes.back() &&
          contains(group.output().value, [&](const Expr &e) {
            return is_reduce(e) && e->reduction == Reduction::Each &&
                   std::ranges::count(e->vars, named.name, &Variable::name) != 0;
          });
      if (is_counter) return true;
      next = std::find(next, order.end(), axis);
      if (next == order.end() || (group.nest.shares_rows() && axis->var->array)) return false;
    }
    return true;
  }

  [[nodiscard]] Breach index_breach(const Group &group, const StepAxis &axis,
                                    const Directive::Axis &given) const {
    const int64_t tile = axis.role == Role::Fixed ? axis.halo() + 1 : group.nest.tile(axis.along);
    const NestLoop *outer = group.nest.loop_over(axis.along);
    const bool is_parallel = given.mapping == Mapping::Blocks ||
                             (given.mapping == Mapping::Threads && !group.runs_on(target_).is_gpu);
    if (line_.kind == Kind::Tile || (line_.kind == Kind::Map && is_parallel)) {
      if (tile == std::max<int64_t>(given.extent, 1) && (outer == nullptr || !outer->is_fitted))
        return std::nullopt;
      return fmt::format("the kernel of {} takes {} of {} at a time", name_,
                         tile == max_extent ? "all" : std::to_string(tile), given.name);
    }
    if (line_.kind == Kind::March)
      return &axis == group.marched_axis(group.output())
                 ? Breach()
                 : fmt::format("the kernel of {} cannot march along {}", name_, given.name);
    if (line_.kind == Kind::Map) {
      const Mapping mapping = mapping_of(group, axis);
      if (mapping == given.mapping) return std::nullopt;
      return fmt::format("the loop over {} can run as `{}`, but not as `{}`{}", given.name,
                         name_of(mapping), name_of(given.mapping),
                         group.scalar_reason.empty() ? "" : ", because " + group.scalar_reason);
    }
    if (line_.kind == Kind::Registers && !has_register_block(group))
      return fmt::format(
          "{} has no sum, product, minimum or maximum that can go around a block of its points",
          name_);
    if (share_of(group, axis) == given.extent) return std::nullopt;
    return fmt::format("a thread of this kernel can take {} of {} at a time, but not {}",
                       share_of(group, axis), given.name, given.extent);
  }

  [[nodiscard]] Breach inner_breach(const InnerLoop &loop, const Directive::Axis &given) const {
    if (line_.kind == Kind::Split)
      return loop.split == given.extent
                 ? Breach()
                 : fmt::format("the loop over {} cannot go around the tile {} at a time",
                               given.name, given.extent);
    if (line_.kind != Kind::Map)
      return fmt::format("{} is no index of {}; `split` takes it around the tile", given.name,
                         name_);
    if (loop.mapping == given.mapping) return std::nullopt;
    return fmt::format("the loop over {} can run as `{}`, but not as `{}`", given.name,
                       name_of(loop.mapping), name_of(given.mapping));
  }

  /// The line stands for every assignment, and some may not have an axis that it names.
  [[nodiscard]] Breach loop_breach() const {
    for (const Directive::Axis &given : line_.axes) {
      bool is_there = line_.kind == Kind::Map && given.mapping == Mapping::Unrolled;
      for (const Group &group : plan_.groups) {
        bool is_inner = false;
        for (const InnerLoop &loop : inner_loops_of(group, target_)) {
          const std::optional<ArrayId> owner = loop.var->array;
          if (loop.var->name != given.name || !owner || !line_.array.names(program_[*owner]) ||
              (line_.kind == Kind::Tile && loop.mapping == Mapping::Threads))
            continue;
          if (Breach breach = inner_breach(loop, given)) return breach;
          is_there = is_inner = true;
        }
        const Array *array = written_by(group, line_.array);
        const StepAxis *axis =
            array != nullptr && !is_inner ? axis_named(group, *array, given.name) : nullptr;
        if (Breach breach = axis != nullptr ? index_breach(group, *axis, given) : std::nullopt)
          return breach;
        is_there = is_there || axis != nullptr;
      }
      if (!is_there)
        return all_kernels([&](const Group &group) { return !writes(group); })
                   ? fmt::format("no kernel writes {} along those axes, since it is fused", name_)
                   : fmt::format("no kernel of {} has a loop over {}", name_, given.name);
    }
    return std::nullopt;
  }

  [[nodiscard]] Breach scalar_code() const {
    for (const Group &group : plan_.groups) {
      if (!computes(group, line_.array)) continue;
      if (!group.scalar_reason.empty())
        return fmt::format("it is scalar code, because {}", group.scalar_reason);
      for (const SlowWork &work : group.slow_work) {
        if (work.kind == SlowWork::Kind::Scalar) return work.stage + " " + work.message;
      }
      const bool has_lanes = group.output().has_lanes() ||
                             std::ranges::count(inner_loops_of(group, target_), Mapping::Lanes,
                                                &InnerLoop::mapping) != 0;
      const auto looks_up = [](const Step &step) {
        return std::ranges::count(step.loops, Mapping::LookUps, &NestLoop::mapping) != 0;
      };
      if (std::ranges::any_of(group.steps, looks_up)) return "it looks values up, one at a time";
      if (!has_lanes)
        return "its neighbouring points are not side by side in memory, or depend on each other";
    }
    return std::nullopt;
  }

  const Program &program_;
  const Pipeline &pipeline_;
  const Plan &plan_;
  const Directive &line_;
  const Target &target_;
  const std::string &name_;
};

}  // namespace

bool is_honoured(const Program &program, const PlannedPipeline &planned, const Directive &line,
                 const Target &target) {
  return Judge(program, planned, line, target).is_honoured();
}

void check_line(const Program &program, const PlannedPipeline &planned, const Directive &line,
                const Target &target) {
  if (const Breach breach = Judge(program, planned, line, target).breach())
    throw line.refusal(*breach);
}

Mapping mapping_of(const Group &group, const StepAxis &axis) {
  Mapping mapping = Mapping::Blocks;
  for (const NestLoop &loop : group.nest.loops) {
    if (loop.axis == axis.along) mapping = loop.mapping;
  }
  for (const NestLoop &loop : group.output().loops) {
    if (loop.axis == axis.along && mapping != Mapping::Lanes) mapping = loop.mapping;
  }
  return mapping == Mapping::LookUps ? Mapping::Serial : mapping;
}

int64_t share_of(const Group &group, const StepAxis &axis) {
  if (&axis == group.marched_axis(group.output()) && !group.nest.march()->is_fitted &&
      group.nest.march()->step > 1)
    return group.nest.march()->step;
  int64_t share = 1;
  for (const Step &step : group.steps) {
    if (step.initial || &step == &group.output()) share = std::max(share, step.share(axis.role));
  }
  return share;
}

bool has_register_block(const Group &group) {
  return std::ranges::any_of(group.steps, [](const Step &step) {
    return (step.initial && step.memory == Step::Memory::Registers) ||
           std::ranges::any_of(reductions_in(step.value), [](const Expr &e) {
             return e->reduction != Reduction::Each &&
                    e->vars[0]->loop.place == LoopChoice::Place::AroundPoints;
           });
  });
}

std::vector<InnerLoop> inner_loops_of(const Group &group, const Target &target) {
  std::vector<InnerLoop> loops;
  for (const NestLoop &loop : group.nest.loops) {
    if (!group.nest.is_reduction(loop.axis)) continue;
    const bool is_around_tile =
        group.runs_on(target).is_gpu || group.nest.is_reduction(group.nest.loops[0].axis);
    loops.push_back(
        {group.nest.reduction(loop.axis).var, loop.mapping, is_around_tile ? loop.step : 0});
  }
  for (const Step *step : group.all_steps()) {
    for (const Combiner::Part &part : step->totals.parts)
      loops.push_back({part.counter, Mapping::Threads});
    for_each_node(step->value, [&](const Expr &e) {
      for (const Var &var : is_reduce(e) ? e->vars : std::vector<Var>())
        loops.push_back({var, mapping_of(e, var)});
    });
  }
  return loops;
}

}  // namespace sluice
