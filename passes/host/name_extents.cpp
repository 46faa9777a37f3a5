// The host works out a kernel's extent once, if it takes more than a step to, and passes it in.
// So it does with the first index of a stage that has no shape.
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

class OriginNamer {
 public:
  explicit OriginNamer(const Program &program) : program_(program) {}

  void run(Group &group, const Span &span, Body &before) {
    std::vector<ArrayId> arrays = group.written();
    for_each_node(tuple(group.expressions()), [&](const Expr &e) {
      if (is_read(e)) arrays.push_back(e->array);
    });
    for (const ArrayId id : arrays) {
      const Array &stage = program_[id];
      for (size_t axis = 0; axis < stage.region.size() && !stage.is_shapeless(); axis++)
        name(cast(Type::I32, stage.region[axis].lo),
             stage.name + "_first_" + stage.indices[axis]->name, group, span, before);
    }
  }

 private:
  void name(const Expr &origin, const std::string &name, Group &group, const Span &span,
            Body &before) {
    const auto is_origin = [&](const Expr &e) { return equal(e, origin); };
    if (origin->op != Op::Cast || !contains(tuple(group.expressions()), is_origin)) return;
    auto known = std::ranges::find_if(named_, is_origin, &Compute::value);
    if (known == named_.end()) {
      named_.push_back(
          {.var = entry_variable(name, Type::I32, range_of_entry(origin)), .value = origin});
      before.push_back({named_.back(), span});
      known = named_.end() - 1;
    }
    for (Step *step : group.all_steps())
      step->value = rewrite(step->value,
                            [&](const Expr &e) { return is_origin(e) ? value_of(known->var) : e; });
  }

  const Program &program_;
  std::vector<Compute> named_;
};

}  // namespace

void name_extents(Planned &planned, const Target & /*target*/) {
  for (PlannedPipeline &own : planned.pipelines) {
    for_each_body(own.pipeline.body, [&](Body &body) {
      OriginNamer origins(planned.program);
      for (Instruction &instruction : std::exchange(body, {})) {
        const auto *launch = instruction.as<Launch>();
        for (const size_t index :
             launch != nullptr ? own.plan.groups_of(*launch) : std::vector<size_t>()) {
          Group &group = own.plan.groups[index];
          name_extents_of(group, own.plan.groups.size() == 1, instruction.span, body);
          origins.run(group, instruction.span, body);
        }
        body.push_back(std::move(instruction));
      }
    });
  }
}

}  // namespace sluice
