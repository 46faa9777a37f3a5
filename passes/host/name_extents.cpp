// The host works out a kernel's extent once, if it takes more than a step to, and passes it in.
// So it does with the first index of a stage that has no shape, and with a loop's end that divides.
#include "ir/value_ranges.h"

#include "passes/host/passes.h"

namespace sluice {
namespace {

void rename_in_ends(Group &group, const Expr &extent, const Var &var) {
  const auto rename = [&](std::vector<StepAxis> &axes) {
    for (StepAxis &axis : axes) {
      if (!axis.end) continue;
      axis.end =
          rewrite(axis.end, [&](const Expr &e) { return equal(e, extent) ? value_of(var) : e; });
    }
  };
  for (Step *step : group.all_steps()) {
    rename(step->axes);
    if (step->border_fill) rename(step->border_fill->axes);
  }
}

void name_extents_of(Group &group, bool is_alone, const Span &span, Body &before) {
  for (const StepAxis &axis : group.output().axes) {
    Expr &extent = group.nest.domain[axis.along];
    if (!contains(extent, [](const Expr &e) {
          return e->op == Op::Max || e->op == Op::Select || e->op == Op::SatCast;
        }))
      continue;
    const std::string what = axis.role == StepAxis::Role::Row      ? "rows"
                             : axis.role == StepAxis::Role::Column ? "columns"
                                                                   : axis.var->name + "_count";
    const std::string owner = is_alone ? "" : group.label + "_";
    const Var var = entry_variable(owner + what, Type::I32, range_of_entry(extent));
    rename_in_ends(group, extent, var);
    before.push_back({Compute{.var = var, .value = std::exchange(extent, value_of(var))}, span});
  }
}

bool divides(const Expr &e) {
  return (e->op == Op::Div || e->op == Op::Mod) && e->args[1]->op != Op::Constant;
}

/// Kernels in one block share the names.
class ValueNamer {
 public:
  ValueNamer(const Program &program, Body &body) : program_(program), body_(body) {}

  void name_origins(Group &group, const Span &span) {
    std::vector<ArrayId> arrays = group.written();
    for_each_node(tuple(group.expressions()), [&](const Expr &e) {
      if (is_read(e)) arrays.push_back(e->array);
    });
    for (const ArrayId id : arrays) {
      const Array &stage = program_[id];
      for (size_t axis = 0; axis < stage.region.size() && !stage.is_shapeless(); axis++) {
        const Expr origin = cast(Type::I32, stage.region[axis].lo);
        if (origin->op == Op::Cast)
          name(origin, stage.name + "_first_" + stage.indices[axis]->name, group, span);
      }
    }
  }

  /// A C compiler may divide again in each iteration, which on Hexagon is a call.
  void name_ends(Group &group, const Span &span) {
    for_each_node(tuple(group.expressions()), [&](const Expr &e) {
      for (const ReductionRange &range :
           is_reduce(e) ? ranges_of(e) : std::vector<ReductionRange>()) {
        if (is_entry_value(range.end) && contains(range.end, divides))
          name(range.end, group.label + "_" + range.var->name + "_end", group, span);
      }
    });
  }

 private:
  void name(const Expr &value, const std::string &name, Group &group, const Span &span) {
    const auto is_it = [&](const Expr &e) { return equal(e, value); };
    if (std::ranges::none_of(group.all_steps(),
                             [&](const Step *step) { return contains(step->value, is_it); }))
      return;
    auto known = std::ranges::find_if(named_, is_it, &Compute::value);
    if (known == named_.end()) {
      known = named_.insert(
          known, {.var = entry_variable(name, Type::I32, range_of_entry(value)), .value = value});
      body_.push_back({*known, span});
    }
    for (Step *step : group.all_steps())
      step->value =
          rewrite(step->value, [&](const Expr &e) { return is_it(e) ? value_of(known->var) : e; });
  }

  const Program &program_;
  Body &body_;
  std::vector<Compute> named_;
};

}  // namespace

void name_extents(Planned &planned, const Target &target) {
  for (PlannedPipeline &own : planned.pipelines) {
    for_each_body(own.pipeline.body, [&](Body &body) {
      ValueNamer namer(planned.program, body);
      for (Instruction &instruction : std::exchange(body, {})) {
        const auto *launch = instruction.as<Launch>();
        for (const size_t index :
             launch != nullptr ? own.plan.groups_of(*launch) : std::vector<size_t>()) {
          Group &group = own.plan.groups[index];
          name_extents_of(group, own.plan.groups.size() == 1, instruction.span, body);
          namer.name_origins(group, instruction.span);
          if (!target.is_gpu && group.nest.reductions.empty())
            namer.name_ends(group, instruction.span);
        }
        body.push_back(std::move(instruction));
      }
    });
  }
}

}  // namespace sluice
