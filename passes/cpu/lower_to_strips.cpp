// A call goes down its strip row by row. Each stage runs as many rows ahead as its readers need.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/cpu/carried_lines.h"
#include "passes/cpu/column_tables.h"
#include "passes/cpu/lanes.h"
#include "passes/cpu/lower_row.h"
#include "passes/cpu/register_blocks.h"
#include "passes/gpu/atomics.h"
#include "passes/lower/row_pointers.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

constexpr int64_t longest_shared_loop = 16;

bool steps_together(const KernelBuilder &builder) {
  const Group &group = builder.group();
  return builder.target().is_plain_c() && group.update &&
         builder.program()[*group.update].is_recurrence && !group.given_tile;
}

class StripLowerer {
 public:
  explicit StripLowerer(KernelBuilder &builder) : builder_(builder), group_(builder.group()) {
    strip_.right = builder.declare_end(Role::Column);
    if (group_.output().axis(Role::Row) != nullptr) strip_.bottom = builder.declare_end(Role::Row);
  }

  void run(Block &body) {
    if (builder_.target().is_plain_c() && !group_.update && cpu::block_rows(group_) > 1) {
      body.emplace_back(builder_.introduce(group_.output()));
      return cpu::lower_rows_in_blocks(builder_, strip_, body);
    }
    std::vector<const Step *> repeated;
    std::vector<const Step *> others;
    for (const Step &step : group_.steps) {
      if (step.is_copy && step.holds_tile) {
        body.emplace_back(builder_.introduce(step));
        body.emplace_back(whole_tile(step, step.value));
      } else {
        (step.is_in_rounds && group_.rounds_span_tile ? repeated : others).push_back(&step);
      }
    }
    if (group_.rounds_span_tile) {
      start_totals(body);
      body.emplace_back(Remark{{}, "Each round goes down the whole strip."});
      llvm::append_range(body, in_rounds(group_, down_the_strip(repeated)));
    }
    Block rows = down_the_strip(others);
    if (strip_.bottom && builder_.target().is_plain_c())
      llvm::append_range(body,
                         cpu::take_column_tables(builder_, std::get<For>(rows[0]), strip_.right));
    if (strip_.bottom) body.emplace_back(Remark{});
    llvm::append_range(body, rows);
  }

 private:
  [[nodiscard]] Expr top() const { return builder_.tile_start(Role::Row); }

  void start_totals(Block &body) {
    body.emplace_back(Remark{});
    for (const Step &step : group_.steps) {
      if (step.initial) body.emplace_back(whole_tile(step, step.initial));
    }
  }

  For whole_tile(const Step &step, const Expr &value) {
    const StepAxis &row = *step.axis(Role::Row);
    For rows = counted_loop(row.var, plus(top(), row.lo), plus(strip_.bottom, row.hi), {});
    cpu::lower_row(builder_, step, value, strip_, rows.body);
    return rows;
  }

  Block down_the_strip(const std::vector<const Step *> &steps) {
    int64_t lead = 0;
    for (const Step *step : steps)
      lead = std::max(lead, strip_.bottom ? step->axis(Role::Row)->halo() : 0);
    const bool is_single = steps.size() == 1;
    const Var row = is_single && strip_.bottom
                        ? steps[0]->axis(Role::Row)->var
                        : make_var(builder_.own_name("row", "strip_row"), Type::I32);
    Block body;
    for (const cpu::JointSteps &joint : cpu::join_steps(builder_, steps)) {
      body.emplace_back(cpu::introduce(builder_, joint));
      const Step *step = joint[0];
      If scope;
      if (const StepAxis *axis = step->axis(Role::Row); axis != nullptr && !is_single) {
        scope.condition = when_due(*axis, value_of(row), lead);
        declare(scope.then, axis->var, plus(value_of(row), axis->hi));
      }
      if (joint.size() > 1) {
        cpu::lower_joint_row(builder_, joint, strip_, scope.then);
      } else {
        one_row(*step, is_single ? body : scope.then);
      }
      if (!is_single) body.emplace_back(std::move(scope));
    }
    if (!strip_.bottom) return body;
    return {counted_loop(row, plus(top(), -lead), strip_.bottom, std::move(body))};
  }

  /// The test of whether a step has a row to compute at `row`, or null if it always has.
  [[nodiscard]] Expr when_due(const StepAxis &axis, const Expr &row, int64_t lead) const {
    Exprs tests;
    if (axis.halo() < lead) tests.push_back(make(Op::Ge, {row, plus(top(), -axis.halo())}));
    // Rows that are read in blocks end where the blocks do.
    if (axis.first > axis.lo) tests.push_back(make(Op::Ge, {row, integer(axis.first - axis.hi)}));
    if (linearize(axis.end) != linearize(builder_.extent_along(axis)) + axis.hi)
      tests.push_back(make(Op::Lt, {row, plus(axis.end, -axis.hi)}));
    return tests.empty() ? nullptr : join(Op::And, tests);
  }

  void one_row(const Step &step, Block &block) {
    if (steps_together(builder_) && &step == &group_.output())
      return step_lines_together(step.value, {}, block);
    if (group_.owns_targets && &step == &group_.output())
      return scatter_together(step.value, block);
    if (!step.initial || group_.rounds_span_tile)
      return cpu::lower_row(builder_, step, step.value, strip_, block);
    If start;
    cpu::lower_row(builder_, step, step.initial, strip_, start.then);
    block.emplace_back(std::move(start));
    Block round;
    cpu::lower_row(builder_, step, step.value, strip_, round);
    llvm::append_range(block, in_rounds(group_, std::move(round)));
  }

  /// A recurrence's lines are independent, so its loops go outside the one over them.
  void step_lines_together(const Expr &value, std::vector<Var> counters, Block &block) {
    if (value->op == Op::Tuple) {
      for (const Expr &part : value->args) step_lines_together(part, counters, block);
      return;
    }
    Invariants known;
    for (const Var &counter : counters) known.add(counter);
    const auto is_known = [&](const Expr &bound) {
      return known.include(bound) && !contains(bound, is_read);
    };
    Block body;
    if (value->op != Op::Reduce || !std::ranges::all_of(llvm::drop_end(value->args), is_known)) {
      cpu::lower_row(builder_, group_.output(), value, strip_, body, counters);
      if (counters.empty()) body = {If{nullptr, std::move(body)}};
      return llvm::append_range(block, body);
    }
    std::optional<If> carried = cpu::with_carried_lines(builder_, value, counters, strip_.right);
    llvm::append_range(counters, value->vars);
    step_lines_together(value->args.back(), counters, body);
    llvm::append_range(carried ? carried->otherwise : block,
                       in_loops(builder_.program(), ranges_of(value), std::move(body)));
    if (carried) block.emplace_back(std::move(*carried));
  }

  /// An owner's updates often wait for one another, so its short loops go outside the one over the
  /// owners, as far as the first that picks a target.
  void scatter_together(const Expr &value, Block &block) {
    const Expr &stores = value->op == Op::Tuple && value->args.size() == 1 ? value->args[0] : value;
    std::vector<ReductionRange> outer;
    if (stores->op == Op::Reduce && group_.steps.size() == 1) outer = ranges_of(stores);
    const auto stays = std::ranges::find_if(outer, [&](const ReductionRange &range) {
      return range.count().value_or(max_extent) > longest_shared_loop ||
             contains(stores, [&](const Expr &e) {
               return e->op == Op::Scatter &&
                      std::ranges::any_of(target_of(e), [&](const Expr &index) {
                        return is_ref(index, range.var);
                      });
             });
    });
    if (stays == outer.begin())
      return cpu::lower_row(builder_, group_.output(), value, strip_, block);
    const Expr &body = stores->args.back();
    const Expr rest =
        stays == outer.end() ? body : reduce(Reduction::Each, {stays, outer.end()}, body);
    outer.erase(stays, outer.end());
    std::vector<Var> counters = stores->vars;
    counters.resize(outer.size());
    Block row;
    cpu::lower_row(builder_, group_.output(), tuple({rest}), strip_, row, counters);
    llvm::append_range(block, in_loops(builder_.program(), outer, std::move(row)));
  }

  KernelBuilder &builder_;
  const Group &group_;
  cpu::StripEnd strip_;
};

std::string describe_strip(const KernelBuilder &builder) {
  const Group &group = builder.group();
  if (steps_together(builder))
    return fmt::format("Each call steps {} lines together.", group.tile_width);
  if (group.spans_rows) return fmt::format("Each call takes {} whole rows.", group.tile_height);
  if (group.output().axis(Role::Row) == nullptr)
    return fmt::format("Each call takes a run of {} elements.", group.tile_width);
  const std::string strip = fmt::format("Each call takes a strip of {} rows by {} columns",
                                        group.tile_height, group.tile_width);
  return group.steps.size() == 1 ? strip + "."
                                 : fmt::format("{}, whose {} bytes of line buffers stay in cache.",
                                               strip, group.fast_bytes);
}

}  // namespace

Kernel lower_to_strips(KernelBuilder &builder) {
  const Group &group = builder.group();
  Kernel &kernel = builder.kernel();
  const Step &output = group.output();
  if (builder.target().is_plain_c()) {
    builder.lower_reduction = [&builder, passes = 0](const Expr &reduction, Block &block) mutable {
      // The second time along a row finds it in the cache.
      const bool is_cached = builder.group().spans_rows && passes == 1;
      Expr total = cpu::reduce_in_lanes(builder, reduction, is_cached, block);
      if (total) passes++;
      return total;
    };
  }
  builder.declare_staging();
  builder.locate_strip();
  if (output.axis(Role::Column) == nullptr) {
    const Invariants none;
    RowPointers pointers(builder, output, none, kernel.body);
    kernel.body.emplace_back(builder.introduce(output));
    for (Statement &statement : builder.compute_point(
             output, output.value, [&](const Expr &e) { return pointers.locate(e, true); }))
      kernel.body.push_back(std::move(statement));
    return kernel;
  }
  kernel.description = describe_strip(builder);
  StripLowerer lowerer(builder);
  if (group.private_bins > 0) clear_strip_bins(builder);
  lowerer.run(kernel.body);
  if (group.private_bins > 0) flush_strip_bins(builder);
  return kernel;
}

}  // namespace sluice
