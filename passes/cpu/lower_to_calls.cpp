// A CPU calls a kernel once for each tile. A step's own loops are plain loops, down to its rows.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/cpu/carried_lines.h"
#include "passes/cpu/column_tables.h"
#include "passes/cpu/joint_steps.h"
#include "passes/cpu/lanes.h"
#include "passes/cpu/lower_row.h"
#include "passes/cpu/passes.h"
#include "passes/cpu/short_rows.h"
#include "passes/cpu/slide_sums.h"
#include "passes/cpu/turned_tiles.h"
#include "passes/lower/lower_nest.h"
#include "passes/lower/row_pointers.h"
#include "passes/lower/stores.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

bool goes_around_row(const Expr &e) {
  return is_reduce(e) && e->reduction == Reduction::Each && !e->vars.empty() &&
         e->vars[0]->loop.is_outside();
}

class RowWriter : public StepLowering {
 public:
  explicit RowWriter(KernelBuilder &builder) : builder_(builder), group_(builder.group()) {}

  void introduce(Steps steps, Block &block) override {
    block.emplace_back(cpu::introduce(builder_, steps));
  }

  void compute(Steps steps, Block &block) override {
    Block code;
    if (steps.size() > 1) {
      lower_joint_row(builder_, steps, code);
    } else if (is_sliding_sum(steps[0])) {
      slide(steps[0], code);
    } else {
      compute_alone(steps[0], code);
    }
    attribute(code, steps[0]);
    llvm::append_range(block, code);
  }

  void start_totals(const Step &step, bool is_whole, Block &block) override {
    Step start = step;
    start.loops.clear();
    for (const Role role : {Role::Plane, Role::Row, Role::Fixed, Role::Column}) {
      for (const StepAxis &axis : step.axes) {
        const Mapping mapping =
            role == Role::Column && step.has_lanes() ? Mapping::Lanes : Mapping::Serial;
        if (axis.role == role && (is_whole || &axis != group_.marched_axis(step)))
          start.loops.push_back({step.position_of(axis), 1, mapping});
      }
    }
    If scope;
    in_own_loops(start, start.loops, step.initial, {}, scope.then);
    attribute(scope.then, step);
    llvm::append_range(block, start.loops.size() == 1 ? Block{scope} : scope.then);
  }

  void open_loop(Steps inside, size_t level, Block &block) override {
    if (level == 0 && group_.nest.is_reduction(inside[0].computed_in[0]))
      block.emplace_back(Remark{});
  }

  void close_loop(Steps inside, size_t level, For &loop, Block &block) override {
    if (level > 0) return;
    llvm::append_range(block, std::exchange(before_rows_, {}));
    Block short_rows = take_short_rows(builder_, inside[0], loop);
    attribute(short_rows, inside[0]);
    llvm::append_range(block, short_rows);
    if (std::ranges::any_of(inside, &Step::has_column_tables))
      llvm::append_range(block, take_column_tables(builder_, loop));
    const bool is_around_tile = group_.nest.is_reduction(inside[0].computed_in[0]) &&
                                group_.output().axis(Role::Row) != nullptr;
    block.emplace_back(
        Remark{{}, is_around_tile ? "Each iteration goes through the whole strip." : ""});
  }

 private:
  void attribute(Block &code, const Step &step) const {
    const std::vector<const Step *> steps = group_.all_steps();
    const std::pair<size_t, size_t> place(&group_ - builder_.plan().groups.data(),
                                          std::ranges::find(steps, &step) - steps.begin());
    for_each_loop(code, [&](For &loop) {
      if (loop.hint == For::Hint::Vectorize) loop.step = place;
    });
  }

  void compute_alone(const Step &step, Block &block) {
    // A step with no loop around its row needs a scope for its pointers.
    const bool needs_scope = group_.steps.size() > 1 && group_.marched_axis(step) == nullptr &&
                             !step.loops.empty() &&
                             step.axes[step.loops[0].axis].role == Role::Column;
    If scope;
    const Expr value = with_turned_tiles(builder_, step, before_rows_);
    in_own_loops(step, step.loops, value, {}, needs_scope ? scope.then : block);
    if (needs_scope) block.emplace_back(std::move(scope));
  }

  void slide(const Step &step, Block &block) {
    const StepAxis &row = *step.axis(Role::Row);
    If choice{make(Op::Gt, {value_of(row.var), loop_along(row).start}),
              {Remark{{}, "One term leaves the sum of the row above, and one joins it."}}};
    in_own_loops(step, step.loops, step.value->args[1], {}, choice.then);
    in_own_loops(step, step.loops, step.value->args[2], {}, choice.otherwise);
    block.emplace_back(std::move(choice));
  }

  /// The tile's part of an axis, as far as the step is needed.
  For loop_along(const StepAxis &axis) {
    if (axis.role == Role::Fixed)
      return counted_loop(axis.var, integer(axis.lo), integer(axis.hi + 1), {});
    Expr start = plus(builder_.tile_start(axis.along), axis.lo);
    Expr end = plus(builder_.tile_end(axis.along), axis.hi);
    const bool is_reduction = group_.nest.is_reduction(axis.along);
    if (axis.first > axis.lo && !is_reduction) start = make(Op::Max, {start, integer(axis.first)});
    if (!builder_.ends_with_domain(axis) && !is_reduction) end = make(Op::Min, {end, axis.end});
    return counted_loop(axis.var, start, end, {});
  }

  void in_own_loops(const Step &step, std::span<const NestLoop> loops, const Expr &value,
                    std::vector<Var> counters, Block &block) {
    if (loops.empty() ||
        (loops[0].mapping == Mapping::Unrolled && !step.axes[loops[0].axis].is_tiled())) {
      const Invariants none;
      RowPointers pointers(builder_, step, none, block);
      return llvm::append_range(block, builder_.compute_point(step, value, [&](const Expr &e) {
        return pointers.locate(e, true);
      }));
    }
    const StepAxis &axis = step.axes[loops[0].axis];
    if (axis.role == Role::Column) return around_row(step, value, counters, block);
    For loop = loop_along(axis);
    counters.push_back(axis.var);
    in_own_loops(step, loops.subspan(1), value, counters, loop.body);
    block.emplace_back(std::move(loop));
  }

  /// The plan may put loops of stores around the row, one after another.
  void around_row(const Step &step, const Expr &value, std::vector<Var> counters, Block &block) {
    if (value->op == Op::Tuple && contains(value, goes_around_row)) {
      for (const Expr &part : value->args) {
        If scope;
        const bool needs_scope = !contains(part, goes_around_row);
        around_row(step, part, counters, needs_scope ? scope.then : block);
        if (needs_scope) block.emplace_back(std::move(scope));
      }
      return;
    }
    if (!goes_around_row(value)) return lower_row(builder_, step, value, block, counters);
    const bool has_lines = step.loops_over(Role::Column)[0].mapping == Mapping::Unrolled;
    std::optional<If> carried =
        has_lines ? with_carried_lines(builder_, value, counters) : std::nullopt;
    llvm::append_range(counters, value->vars);
    Block body;
    around_row(step, value->args.back(), counters, body);
    llvm::append_range(carried ? carried->otherwise : block,
                       in_loops(builder_.program(), ranges_of(value), std::move(body)));
    if (carried) block.emplace_back(std::move(*carried));
  }

  KernelBuilder &builder_;
  const Group &group_;
  Block before_rows_;
};

std::string describe_tile(const KernelBuilder &builder) {
  const Group &group = builder.group();
  const Step &output = group.output();
  if (output.axis(Role::Column) == nullptr) return "";
  if (builder.program()[group.result].is_recurrence && builder.target().is_plain_c())
    return fmt::format("Each call steps {} lines together.", group.tile_width());
  if (group.spans_rows()) return fmt::format("Each call takes {} whole rows.", group.tile_height());
  if (output.axis(Role::Row) == nullptr)
    return fmt::format("Each call takes a run of {} elements.", group.tile_width());
  std::string strip = fmt::format("Each call takes a tile of {} rows by {} columns",
                                  group.tile_height(), group.tile_width());
  for (const StepAxis &axis : output.axes) {
    if (axis.role == Role::Plane)
      strip += fmt::format(" by {} along {}", group.nest.tile(axis.along), axis.var->name);
  }
  return group.steps.size() == 1 ? strip + "."
                                 : fmt::format("{}, whose {} bytes of line buffers stay in cache.",
                                               strip, group.fast_bytes);
}

For at_each_bin(const Bins &bins, Block body) {
  for (const StepAxis &axis : llvm::reverse(bins.step.axes))
    body = {counted_loop(axis.var, integer(0), integer(axis.hi + 1), std::move(body))};
  return std::get<For>(body[0]);
}

void clear_bins(KernelBuilder &builder, const Bins &bins) {
  builder.bins[bins.scatter->array] = bins.memory.var;
  const std::string remark = fmt::format(
      "The strip has its own {}, so that threads need not wait.{}",
      builder.program()[bins.scatter->array].name,
      builder.group().output().sets_of_bins > 1 ? " Columns take the sets in turn." : "");
  Block &body = builder.kernel().body;
  body.insert(body.end(),
              {Remark{{}, remark}, Declare{bins.memory}, at_each_bin(bins, {bins.clear()})});
}

void flush_bins(KernelBuilder &builder, const Bins &bins) {
  const Expr scatter = bins.flush();
  const Expr total =
      builder.element_in_memory(scatter->array, {scatter->args.begin(), scatter->args.end() - 1});
  For flush = at_each_bin(
      bins, {bins.if_changed(
                {Assign{total, combiner_part_of(scatter).combined(total, scatter->args.back())}})});
  flush.hint = For::Hint::Exclusive;
  Block &body = builder.kernel().body;
  body.insert(body.end(),
              {Remark{{}, "Combine the bins that changed with those in memory."}, flush});
}

}  // namespace

void lower_tile(KernelBuilder &builder) {
  if (builder.target().is_plain_c()) {
    builder.lower_reduction = [&builder](const Exprs &siblings, Block &block) {
      return reduce_in_lanes(builder, siblings, block);
    };
  }

  const std::optional<Bins> bins = builder.group().output().bins.empty()
                                       ? std::nullopt
                                       : std::optional(Bins(builder, builder.group().result));
  if (bins) clear_bins(builder, *bins);
  RowWriter writer(builder);
  lower_nest(builder, writer);
  if (bins) flush_bins(builder, *bins);
}

Kernel lower_to_calls(KernelBuilder &builder) {
  builder.declare_staging();
  builder.locate_tile_of_call();
  builder.kernel().description = describe_tile(builder);
  lower_tile(builder);
  return builder.kernel();
}

}  // namespace sluice::cpu
