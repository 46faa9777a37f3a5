#include "passes/cpu/register_blocks.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/lower/long_sums.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

// With 32-byte vectors, these leave a few of 16 registers for the operands.
constexpr int64_t shared_block_rows = 6;
constexpr int64_t shared_block_bytes = 64;
constexpr int64_t row_block_bytes = 256;
/// Emptying a block of several rows takes as long as about 20 of its terms do.
constexpr int64_t shared_block_terms = 1024;
/// AVX-512 has twice the registers, each twice as wide.
constexpr int64_t wide_block_scale = 4;

bool runs_along(const Expr &e, const Var &column) {
  return is_read(e) && !e->args.empty() && uses(e->args.back(), column);
}

bool suits_block(const Step &step, const Expr &e) {
  const Var &column = step.axis(Role::Column)->var;
  Invariants point;
  for (const StepAxis &axis : step.axes) point.add(axis.var);
  const auto varies = [&](const Expr &bound) {
    return contains(bound, is_read) || std::ranges::any_of(step.axes, [&](const StepAxis &axis) {
             return axis.is_tiled() && uses(bound, axis.var);
           });
  };
  const auto runs_across = [&](const Expr &node) {
    return node->op == Op::Reduce ||
           (is_read(node) && uses(node, column) && !runs_along(node, column) &&
            uses(node->args.back(), e->vars.back()));
  };
  const auto is_inside = [](const Var &var) { return var->nesting == Variable::Nesting::Inside; };
  const Expr &term = e->args.back();
  return e->reduction <= Reduction::Max && point.include(e) &&
         std::ranges::none_of(e->vars, is_inside) &&
         std::ranges::none_of(llvm::drop_end(e->args), varies) && !contains(term, runs_across) &&
         contains(term, [&](const Expr &node) { return runs_along(node, column); });
}

}  // namespace

Expr blocked_reduction(const Step &step, const Expr &value) {
  if (step.axis(Role::Column) == nullptr || step.axis(Role::Fixed) != nullptr) return nullptr;
  if (value->op == Op::Reduce) return suits_block(step, value) ? value : nullptr;
  for (const Expr &arg : std::span(value->args).first(value->guards ? 1 : value->args.size())) {
    if (Expr found = blocked_reduction(step, arg)) return found;
  }
  return nullptr;
}

int64_t block_rows(const Group &group) {
  const Step &step = group.output();
  const StepAxis *row = step.axis(Role::Row);
  const Expr reduction = blocked_reduction(step, step.value);
  if (!reduction || row == nullptr || group.steps.size() > 1 || group.spans_rows) return 1;
  const auto is_shared = [&](const Expr &e) {
    return runs_along(e, step.axis(Role::Column)->var) && !uses(e, row->var);
  };
  return contains(reduction, is_shared) ? shared_block_rows : 1;
}

Expr block_columns(KernelBuilder &builder, const Step &step) {
  const int64_t bytes = block_rows(builder.group()) > 1 ? shared_block_bytes : row_block_bytes;
  const Expr reduction = blocked_reduction(step, step.value);
  return builder.named_constant("block_columns",
                                bytes / std::max(reduction ? bytes_of(reduction->type) : 0, 4));
}

namespace {

/// With one round a time, GCC keeps some of the totals in memory.
void pair_rounds(Block &loops, const Var &innermost) {
  for_each_loop(loops, [&](For &loop) {
    if (loop.var != innermost || loop.hint != For::Hint::None) return;
    loop.hint = For::Hint::Unroll;
    loop.lanes = 2;
  });
}

For blocks_of(KernelBuilder &builder, const Step &step, const Expr &value, const Rewriter &locate,
              const Expr &columns, const Expr &start, const Expr &end, const Expr &bottom) {
  const Program &program = builder.program();
  const Expr reduction = blocked_reduction(step, value);
  const Expr identity =
      constant(reduction->type, identity_of(reduction->reduction, reduction->type));
  const Expr rows = bottom ? builder.named_constant("block_rows", shared_block_rows) : nullptr;
  const Var first = make_var("block_left", Type::I32, step.axis(Role::Column)->var->range);
  const Var top = count_variable("block_top");
  const Var lane = make_counter("lane", 0, static_cast<int64_t>(columns->vars[0]->range.hi) - 1);
  const Var row = make_counter("row", 0, shared_block_rows - 1);
  Ranges ranges(program);
  const Var totals =
      make_var("totals", reduction->type, hull(ranges.of(reduction), ranges.of(identity)));
  const Exprs point = rows ? Exprs{value_of(row), value_of(lane)} : Exprs{value_of(lane)};

  const auto each_column = [&](Block body) {
    body.insert(body.begin(), Declare{{step.axis(Role::Column)->var},
                                      make_exact(Op::Add, {value_of(first), value_of(lane)})});
    For loop = counted_loop(lane, integer(0), columns, std::move(body));
    loop.hint = For::Hint::Vectorize;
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

  const auto start_at_identity = [&](const Var &var) {
    return Block{Declare{{.var = var,
                          .dimensions = rows ? Exprs{rows, columns} : Exprs{columns},
                          .is_writable = true}},
                 each_point({Assign{element(var, point), identity}})};
  };
  // A long sum stays in registers for a chunk of its terms at a time.
  const Chunks split = is_long_sum(program, reduction)
                           ? in_chunks(reduction, rows ? shared_block_terms : most_chunk_terms)
                           : Chunks{.within = ranges_of(reduction)};
  const Var parts = split.chunks.empty() ? totals : make_var("parts", totals->type);
  const Expr total = element(totals, point);
  const Expr part = element(parts, point);

  Block round;
  const Expr term = flatten(program, reduction->args.back(), round);
  round.emplace_back(Assign{part, make(combiner_of(reduction->reduction), {part, term})});
  Block loops = in_loops(program, split.within, {each_point(std::move(round))});
  if (rows) pair_rounds(loops, reduction->vars.back());
  if (!split.chunks.empty()) {
    Block chunk = start_at_identity(parts);
    llvm::append_range(chunk, loops);
    For flush = each_point({Assign{total, accumulate(total, part)}});
    // Unrolled, it would make Clang keep the parts in memory.
    if (rows) flush.hint = For::Hint::None;
    chunk.emplace_back(std::move(flush));
    loops = in_loops(program, split.chunks, std::move(chunk));
  }
  rewrite_expressions(loops, locate);
  Block body = start_at_identity(totals);
  llvm::append_range(body, loops);
  const Expr rest = rewrite(value, [&](const Expr &e) { return e == reduction ? total : e; });
  body.emplace_back(each_column(builder.compute_point(step, rest, locate)));
  if (rows) {
    body.back() = counted_loop(row, integer(0),
                               make(Op::Min, {rows, make_exact(Op::Sub, {bottom, value_of(top)})}),
                               {Declare{{step.axis(Role::Row)->var}, row_index}, body.back()});
    body = {counted_loop(top, builder.tile_start(Role::Row), bottom, std::move(body), rows)};
  }
  return counted_loop(first, start, end, std::move(body), columns);
}

}  // namespace

Block lower_blocks(KernelBuilder &builder, const Step &step, const Expr &value,
                   const Rewriter &locate, const Expr &start, const Expr &end, const Expr &bottom) {
  const Expr columns = block_columns(builder, step);
  if (!bottom) return {blocks_of(builder, step, value, locate, columns, start, end, bottom)};
  const Expr wide = builder.named_constant(
      "wide_block_columns", static_cast<int64_t>(columns->vars[0]->range.hi) * wide_block_scale);
  Block block{Remark{{}, "Wide vectors come with registers for a wider block."}};
  const Expr width =
      declare(block, count_variable("blocks_width"), make_exact(Op::Sub, {end, start}));
  const Expr whole = make_exact(Op::Mul, {make(Op::Div, {width, wide}), wide});
  const Expr middle = declare(block, make_var("wide_right", Type::I32),
                              make(Op::Select, {symbol("SL_WIDE_VECTORS", Type::Bool),
                                                make_exact(Op::Add, {start, whole}), start}));
  block.emplace_back(blocks_of(builder, step, value, locate, wide, start, middle, bottom));
  block.emplace_back(Remark{});
  block.emplace_back(blocks_of(builder, step, value, locate, columns, middle, end, bottom));
  return block;
}

}  // namespace sluice::cpu
