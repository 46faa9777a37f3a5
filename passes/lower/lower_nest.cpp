#include "passes/lower/lower_nest.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/offsets.h"

namespace sluice {
namespace {

using Steps = StepLowering::Steps;

class NestLowerer {
 public:
  NestLowerer(KernelBuilder &builder, StepLowering &lowering)
      : builder_(builder), lowering_(lowering), group_(builder.group()), nest_(group_.nest) {}

  /// `level` of the nest's loops are around all of the steps.
  void add(Steps steps, size_t level, Block &block) {
    for_each_part(steps, level, [&](Steps part) {
      open(part, level, block);
      finish(part, level, block);
    });
  }

 private:
  /// A part is what shares the next loop.
  static void for_each_part(Steps steps, size_t level, llvm::function_ref<void(Steps)> visitor) {
    while (!steps.empty()) {
      const size_t count = steps_together(steps, level);
      visitor(steps.first(count));
      steps = steps.subspan(count);
    }
  }

  void open(Steps part, size_t level, Block &block) {
    if (part[0].computed_in.size() == level) return lowering_.introduce(part, block);
    lowering_.open_loop(part, level, block);
  }

  void finish(Steps part, size_t level, Block &block) {
    if (part[0].computed_in.size() == level) return lowering_.compute(part, block);
    const size_t axis = part[0].computed_in[level];
    For loop = nest_.is_reduction(axis) ? reduce(part, level, block) : march(part, level);
    lowering_.close_loop(part, level, loop, block);
    block.emplace_back(std::move(loop));
  }

  For reduce(Steps steps, size_t level, Block &before) {
    for (const Step &step : steps) {
      if (step.initial && step.stored_in == level)
        lowering_.start_totals(step, !group_.is_ring(step), before);
    }
    const ReductionRange &range = nest_.reduction(steps[0].computed_in[level]);
    For loop{range.var, range.start, range.end, next_value(range.var, range.end, range.step)};
    if (nest_.own_range && &range == &nest_.reductions.back())
      narrow(loop, *nest_.own_range, range.step, before);
    add(steps, level + 1, loop.body);
    return loop;
  }

  /// Leaves out the iterations that no point of the tile needs. Both ends grow with the point.
  void narrow(For &loop, const ReductionRange &own, int64_t step, Block &before) const {
    std::vector<Var> vars;
    Exprs firsts;
    Exprs lasts;
    for (const StepAxis &axis : group_.output().axes) {
      if (!axis.is_tiled()) continue;
      vars.push_back(axis.var);
      firsts.push_back(builder_.tile_start(axis.along));
      lasts.push_back(plus(
          make(Op::Min,
               {make_exact(Op::Add, {firsts.back(), builder_.tile_extent(axis.along)}), axis.end}),
          -1));
    }
    if (!is_entry_value(own.start))
      loop.start = make_exact(
          Op::Mul,
          {make(Op::Div, {substitute(own.start, vars, firsts), integer(step)}), integer(step)});
    if (!is_entry_value(own.end))
      loop.end = declare(before, make_var(loop.var->name + "_end", Type::I32),
                         to_wrapping_expr(linearize(substitute(own.end, vars, lasts))));
  }

  /// Each step runs as many slices ahead as its readers need, and so starts that much earlier.
  For march(Steps steps, size_t level) {
    const NestLoop &own = *nest_.march();
    int64_t lead = 0;
    for (const Step &step : steps) lead = std::max(lead, group_.marched_axis(step)->halo());
    const StepAxis &first = *group_.marched_axis(steps[0]);
    const bool is_alone = steps.size() == 1 && first.hi == 0 && lead == 0;
    const Var counter = is_alone ? first.var
                                 : make_var(first.role == StepAxis::Role::Row
                                                ? builder_.own_name("row", "strip_row")
                                                : builder_.own_name("slice", "tile_slice"),
                                            Type::I32);
    For loop = counted_loop(counter, plus(builder_.tile_start(own.axis), -lead),
                            builder_.tile_end(own.axis), {}, integer(own.step));
    if (is_alone) {
      add(steps, level + 1, loop.body);
      return loop;
    }
    for_each_part(steps, level + 1, [&](Steps part) {
      open(part, level + 1, loop.body);
      const StepAxis &axis = *group_.marched_axis(part[0]);
      If scope{when_due(axis, value_of(counter), lead)};
      declare(scope.then, axis.var, plus(value_of(counter), axis.hi));
      finish(part, level + 1, scope.then);
      loop.body.emplace_back(std::move(scope));
    });
    return loop;
  }

  /// The test of whether a step has a slice to compute at `position`, or null if it always has.
  [[nodiscard]] Expr when_due(const StepAxis &axis, const Expr &position, int64_t lead) const {
    Exprs tests;
    if (axis.halo() < lead)
      tests.push_back(
          make(Op::Ge, {position, plus(builder_.tile_start(axis.along), -axis.halo())}));
    // Rows that are read in blocks end where the blocks do.
    if (axis.first > axis.lo)
      tests.push_back(make(Op::Ge, {position, integer(axis.first - axis.hi)}));
    if (!builder_.ends_with_domain(axis))
      tests.push_back(make(Op::Lt, {position, plus(axis.end, -axis.hi)}));
    return tests.empty() ? nullptr : join(Op::And, tests);
  }

  KernelBuilder &builder_;
  StepLowering &lowering_;
  const Group &group_;
  const Nest &nest_;
};

}  // namespace

void lower_nest(KernelBuilder &builder, StepLowering &lowering) {
  Block steps;
  NestLowerer(builder, lowering).add(builder.group().steps, 0, steps);
  llvm::append_range(builder.kernel().body, steps);
}

}  // namespace sluice
