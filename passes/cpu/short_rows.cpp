#include "passes/cpu/short_rows.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "passes/cpu/bindings.h"
#include "passes/cpu/register_blocks.h"
#include "passes/lower/interior.h"
#include "passes/lower/row_pointers.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

bool suits_short_rows(const KernelBuilder &builder, const Step &step) {
  const Group &group = builder.group();
  const StepAxis *row = step.axis(Role::Row);
  if (!builder.target().is_plain_c() || group.is_on_host || group.steps.size() > 1 ||
      group.spans_rows() || row == nullptr || group.marched_axis(step) != row ||
      step.loops.size() != 1 || step.has_column_tables || !may_repeat_points(builder, step))
    return false;
  const StepAxis &column = *step.axis(Role::Column);
  Exprs weights;
  const bool is_irregular = contains(step.value, [&](const Expr &e) {
    if (e->op != Op::Load || !uses(e, column.var)) return is_reduce(e);
    if (!uses(e, row->var)) add_unique(weights, e);
    return !is_ref(e->args.back(), column.var);
  });
  const int64_t width = as_integer(column.end).value_or(longest_short_row);
  return !is_irregular && weights.size() >= least_kept_weights && width >= short_row_lanes &&
         width <= longest_short_row;
}

}  // namespace

Block take_short_rows(KernelBuilder &builder, const Step &step, For &rows) {
  if (!suits_short_rows(builder, step)) return {};
  const StepAxis &row = *step.axis(Role::Row);
  const Var &column = step.axis(Role::Column)->var;
  Invariants outer;
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Outer) outer.add(axis.var);
  }
  const Interior interior =
      find_interior(builder.program(), step.value, row, rows.start, rows.end, outer);
  if (contains(interior.value, [](const Expr &e) { return e->guards; })) return {};

  Block code{Remark{{}, "If rows are short, a vector goes down them all, and keeps its weights."}};
  const Expr left = builder.tile_start(Role::Column);
  const Expr right = builder.tile_end(Role::Column);
  const Expr lanes = builder.named_constant("short_row_lanes", short_row_lanes);
  const Expr width = builder.extent_along(*step.axis(Role::Column));
  const Expr is_short =
      make(Op::And, {make(Op::Ge, {to_exact_expr(Linear::of(right) - linearize(left)), lanes}),
                     make(Op::Le, {width, integer(longest_short_row)})});
  const Expr top =
      declare(code, make_var("inner_top", Type::I32), interior.start ? interior.start : rows.start);
  const Expr bottom =
      declare(code, make_var("inner_bottom", Type::I32),
              make(Op::Select, {is_short, interior.start ? interior.end : rows.end, top}));

  If any{make(Op::Lt, {top, bottom})};
  RowPointers pointers(builder, step, outer, any.then);
  const Var next = make_var("next_left", Type::I32, column->range);
  const Var first = renamed(next, "block_left");
  const Var lane = make_counter("lane", 0, short_row_lanes - 1);
  For vector = counted_loop(lane, integer(0), lanes, {});
  vector.hint = For::Hint::Vectorize;
  declare(vector.body, column, make_exact(Op::Add, {value_of(first), value_of(lane)}));
  llvm::append_range(vector.body,
                     builder.compute_point(step, with_plain_arms(builder.program(), interior.value),
                                           [&](const Expr &e) {
                                             return with_lane_last(pointers.locate(e), column,
                                                                   value_of(first), lane);
                                           }));
  any.then.emplace_back(counted_loop(
      next, left, right,
      {Declare{{first}, make(Op::Min, {value_of(next), make_exact(Op::Sub, {right, lanes})})},
       counted_loop(row.var, top, bottom, {std::move(vector)})},
      lanes));
  code.emplace_back(std::move(any));

  const auto skip = [&](const Expr &e) { return intrinsic("skip", Type::I32, {e, top, bottom}); };
  rows.start = skip(rows.start);
  rows.next = skip(rows.next);
  return code;
}

}  // namespace sluice::cpu
