#include "passes/cpu/register_blocks.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/lower/long_sums.h"
#include "passes/lower/register_block.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

/// With one iteration at a time, GCC keeps some of the totals in memory.
void pair_iterations(Block &loops, const Var &innermost) {
  for_each_loop(loops, [&](For &loop) {
    if (loop.var != innermost || loop.hint != For::Hint::None) return;
    loop.hint = For::Hint::Unroll;
    loop.lanes = 2;
  });
}

For blocks_of(KernelBuilder &builder, const Step &step, const Expr &value, const Rewriter &locate,
              const Expr &columns, const Expr &start, const Expr &end) {
  const int64_t height = step.share(Role::Row);
  const Expr rows = height > 1 ? builder.named_constant("block_rows", height) : nullptr;
  const Expr bottom = rows ? builder.tile_end(Role::Row) : nullptr;
  const Var first = make_var("block_left", Type::I32, step.axis(Role::Column)->var->range);
  const Var top = count_variable("block_top");
  const Var lane = make_counter("lane", 0, static_cast<int64_t>(columns->vars[0]->range.hi) - 1);
  const Var row = make_counter("row", 0, height - 1);
  const auto each_column = [&](Block body) {
    body.insert(body.begin(), Declare{{step.axis(Role::Column)->var},
                                      make_exact(Op::Add, {value_of(first), value_of(lane)})});
    For loop = counted_loop(lane, integer(0), columns, std::move(body));
    if (step.has_lanes()) loop.hint = For::Hint::Vectorize;
    return loop;
  };
  const Expr row_index = make_exact(Op::Add, {value_of(top), value_of(row)});
  // Rows past the bottom repeat the last, and are not stored.
  const auto each_point = [&](Block body) {
    For along = each_column(std::move(body));
    if (!rows) return along;
    For loop = counted_loop(
        row, integer(0), rows,
        {Declare{{step.axis(Role::Row)->var}, make(Op::Min, {row_index, plus(bottom, -1)})},
         std::move(along)});
    loop.hint = For::Hint::Unroll;
    return loop;
  };
  const RegisterBlock registers{
      .dimensions = rows ? Exprs{rows, columns} : Exprs{columns},
      .point = rows ? Exprs{value_of(row), value_of(lane)} : Exprs{value_of(lane)},
      .at_each_point = each_point,
      .chunk_terms = rows ? block_terms : most_chunk_terms,
      // Unrolled, it would make Clang keep the parts in memory.
      .unrolls_flush = !rows};
  Block body;
  Expr rest = value;
  while (!reductions_around_block(rest).empty())
    rest = reduce_in_block(builder.program(), rest, registers, locate, body);

  if (rows && step.has_lanes() && !builder.group().is_on_host)
    pair_iterations(body, reductions_around_block(value)[0]->vars.back());
  body.emplace_back(each_column(builder.compute_element(step, rest, locate)));
  if (rows) {
    body.back() = counted_loop(row, integer(0),
                               make(Op::Min, {rows, make_exact(Op::Sub, {bottom, value_of(top)})}),
                               {Declare{{step.axis(Role::Row)->var}, row_index}, body.back()});
    body = {counted_loop(top, builder.tile_start(Role::Row), bottom, std::move(body), rows)};
  }
  if (!last_block_overlaps(builder, step))
    return counted_loop(first, start, end, std::move(body), columns);
  const Var next = renamed(first, "next_left");
  body.insert(
      body.begin(),
      Declare{{first}, make(Op::Min, {value_of(next), make_exact(Op::Sub, {end, columns})})});
  return counted_loop(next, start, end, std::move(body), columns);
}

}  // namespace

bool last_block_overlaps(const KernelBuilder &builder, const Step &step) {
  return step.has_lanes() && step.share(Role::Row) == 1 && !step.initial &&
         !builder.group().is_update && !contains(step.value, [&](const Expr &e) {
           return e->op == Op::Load && builder.writes_memory_of(e->array);
         });
}

Expr block_columns(KernelBuilder &builder, const Step &step) {
  return builder.named_constant("block_columns", step.share(Role::Column));
}

Block lower_blocks(KernelBuilder &builder, const Step &step, const Expr &value,
                   const Rewriter &locate, const Expr &start, const Expr &end) {
  const Expr columns = block_columns(builder, step);
  const int64_t wide_step = step.loops_over(Role::Column)[0].wide_step;
  if (wide_step == 0) return {blocks_of(builder, step, value, locate, columns, start, end)};
  const Expr wide = builder.named_constant("wide_block_columns", wide_step);
  Block block{Remark{{}, "Wide vectors come with registers for a wider block."}};
  const Expr width =
      declare(block, count_variable("blocks_width"), make_exact(Op::Sub, {end, start}));
  const Expr whole = make_exact(Op::Mul, {make(Op::Div, {width, wide}), wide});
  const Expr middle = declare(block, make_var("wide_right", Type::I32),
                              make(Op::Select, {symbol("SL_WIDE_VECTORS", Type::Bool),
                                                make_exact(Op::Add, {start, whole}), start}));
  block.emplace_back(blocks_of(builder, step, value, locate, wide, start, middle));
  block.emplace_back(Remark{});
  block.emplace_back(blocks_of(builder, step, value, locate, columns, middle, end));
  return block;
}

}  // namespace sluice::cpu
