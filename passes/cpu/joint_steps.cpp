#include "passes/cpu/joint_steps.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/footprint.h"
#include "passes/analysis/work.h"
#include "passes/cpu/parity.h"
#include "passes/cpu/slide_sums.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;
using JointSteps = std::vector<const Step *>;

/// Whether the step is one plain loop along the row.
bool is_plain(const Group &group, const Step &step) {
  const auto is_special = [&](const StepAxis &axis) {
    if (axis.role == Role::Fixed) return axis.halo() >= most_channels;
    return axis.role == Role::Plane || (axis.is_tiled() && chooses_by_parity(step.value, axis.var));
  };
  const std::vector<NestLoop> columns = step.loops_over(Role::Column);
  return group.is_staged(step) && columns.size() == 1 && step.has_lanes() &&
         step.loops_over(Role::Row).empty() && !contains(step.value, is_reduce) &&
         !is_sliding_sum(step) && std::ranges::none_of(step.axes, is_special);
}

bool cover_same_points(const Step &a, const Step &b) {
  return std::ranges::all_of(std::array{Role::Row, Role::Column}, [&](Role role) {
    const StepAxis *one = a.axis(role);
    const StepAxis *other = b.axis(role);
    return one == nullptr || other == nullptr
               ? one == other
               : one->lo == other->lo && one->hi == other->hi && one->zoom == other->zoom &&
                     one->first == other->first && equal(one->end, other->end);
  });
}

/// Whether all that `reader` needs of `step` is computed in the same round of their loop.
bool keeps_pace(const Step &reader, const Step &step) {
  const auto column = static_cast<size_t>(step.axis(Role::Column) - step.axes.data());
  return !contains(reader.value, [&](const Expr &e) {
    return e->op == Op::Read && e->array == step.arrays[0] &&
           !is_ref(e->args[column], reader.axis(Role::Column)->var);
  });
}

bool has_same_name(const Step &a, const Step &b) {
  return contains(a.value, [&](const Expr &one) {
    return one->op == Op::Let && contains(b.value, [&](const Expr &other) {
             return other->op == Op::Let && other->vars[0]->name == one->vars[0]->name;
           });
  });
}

bool saves_loads(const Step &later, const Step &step) {
  return contains(at_point_of(step, later, later.value), [&](const Expr &read) {
    return is_read(read) && uses(read, step.axis(Role::Column)->var) &&
           (read->array == step.arrays[0] ||
            contains(step.value, [&](const Expr &e) { return equal(e, read); }));
  });
}

bool should_lead(const Program &program, const Group &group, const Step &step,
                 const JointSteps &joint) {
  if (joint[0]->computed_in != step.computed_in || !is_plain(group, *joint[0]) ||
      !is_plain(group, step) || !cover_same_points(*joint[0], step))
    return false;
  double work = work_of(program, step.value);
  for (const Step *later : joint) {
    if (!keeps_pace(*later, step) || has_same_name(*later, step)) return false;
    work += work_of(program, later->value);
  }
  return work <= most_joint_work &&
         std::ranges::any_of(joint, [&](const Step *later) { return saves_loads(*later, step); });
}

bool reads(const Step &reader, const Step &step) {
  return contains(reader.value, [&](const Expr &e) {
    return e->op == Op::Read && llvm::is_contained(step.arrays, e->array);
  });
}

/// The first of the later loops, which are listed last first, that the step can wait for and join.
JointSteps *loop_for(const Program &program, const Group &group, const Step &step,
                     std::vector<JointSteps> &later) {
  const auto is_ordered = [&](const Step *other) {
    return other->computed_in != step.computed_in || reads(*other, step) || reads(step, *other);
  };
  for (JointSteps &joint : llvm::reverse(later)) {
    if (should_lead(program, group, step, joint)) return &joint;
    if (std::ranges::any_of(joint, is_ordered)) break;
  }
  return nullptr;
}

}  // namespace

void join_steps(const Program &program, Group &group) {
  std::vector<JointSteps> all;
  for (const Step &step : llvm::reverse(group.steps)) {
    JointSteps *joint = loop_for(program, group, step, all);
    if (joint == nullptr) joint = &all.emplace_back();
    joint->insert(joint->begin(), &step);
  }
  std::vector<Step> steps;
  for (const JointSteps &joint : llvm::reverse(all)) {
    for (const Step *step : joint) {
      Step &own = steps.emplace_back(*step);
      own.shares_loops = step != joint[0];
      // The loop that they share has all of a step's channels inside it.
      if (joint.size() == 1 || own.loops[0].mapping != Mapping::Serial) continue;
      own.loops[0].mapping = Mapping::Unrolled;
      std::rotate(own.loops.begin(), own.loops.begin() + 1, own.loops.end());
    }
  }
  group.steps = std::move(steps);
}

Remark introduce(const KernelBuilder &builder, std::span<const Step> steps) {
  if (steps.size() == 1) return builder.introduce(steps[0]);
  Remark all;
  std::vector<std::string> names;
  for (const Step &step : steps) {
    llvm::append_range(all.source, builder.introduce(step).source);
    names.push_back(builder.program()[step.arrays[0]].name);
  }
  all.text = fmt::format("Keep {} in line buffers. They share a loop, and so what they read.",
                         fmt::join(names, ", "));
  return all;
}

Expr at_point_of(const Step &lead, const Step &step, const Expr &e) {
  std::vector<Var> own;
  Exprs leads;
  for (const StepAxis &axis : step.axes) {
    if (!axis.is_tiled()) continue;
    own.push_back(axis.var);
    leads.push_back(value_of(lead.axis(axis.role)->var));
  }
  return substitute(e, own, leads);
}

}  // namespace sluice::cpu
