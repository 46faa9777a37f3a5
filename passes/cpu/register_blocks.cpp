#include "passes/cpu/register_blocks.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/analysis/read_patterns.h"
#include "passes/analysis/symbolic.h"
#include "passes/cpu/bindings.h"
#include "passes/cpu/suited_loops.h"
#include "passes/lower/long_sums.h"
#include "passes/lower/register_block.h"
#include "passes/roll/row_places.h"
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

void keep_short_loops_rolled(Block &loops, const Expr &value) {
  for (const Expr &e : reductions_in(value)) {
    for_each_loop(loops, [&](For &loop) {
      if (loop.var == e->vars.back() && loop.hint == For::Hint::None && e->guards &&
          loop.var->range.hi - loop.var->range.lo < most_written_out_iterations)
        loop.hint = For::Hint::KeepRolled;
    });
  }
}

/// A border that mirrors or wraps has branches, which must not be in a vector loop.
void name_row_indices(const Program &program, Block &loops) {
  for_each_loop(loops, [&](For &loop) {
    if (loop.hint == For::Hint::Vectorize) return;
    const std::set<Var> inner = declared_in(loop.body);
    Exprs indices;
    visit_nodes(loop.body, [&](const Expr &e) {
      const auto varies = [&](const Expr &node) {
        return node->op == Op::Element || (!node->vars.empty() && inner.contains(node->vars[0]));
      };
      if (is_index_remap(e->op) && e->op != Op::ClampIndex && uses(e, loop.var) &&
          !contains(e, varies))
        add_unique(indices, e);
    });
    for (const Expr &index : indices) {
      const Var var = Ranges(program).variable_for("row_at_" + loop.var->name, index);
      rewrite_nodes(loop.body, [&](const Expr &e) { return equal(e, index) ? value_of(var) : e; });
      loop.body.insert(loop.body.begin(), Declare{{var}, index});
    }
  });
}

bool has_read(const Block &body) {
  bool found = false;
  visit_nodes(body, [&](const Expr &e) { found |= is_read(e); });
  return found;
}

/// One block's columns, from `first`: `count` of them, with room for `columns`.
struct BlockColumns {
  Expr first;
  Expr count;
  Expr columns;
};

/// Appends the loops of all the reductions that go around a block, and returns what is left of
/// `value`.
Expr reduce_all(const KernelBuilder &builder, const Expr &value, const RegisterBlock &registers,
                const Rewriter &locate, llvm::function_ref<void(const Exprs &)> before_each,
                Block &body) {
  Expr rest = value;
  while (!reductions_around_block(rest).empty()) {
    before_each(reductions_around_block(rest));
    rest = reduce_in_block(builder.program(), rest, registers, locate, body);
  }
  if (builder.target().is_plain_c() && !builder.group().is_on_host) {
    keep_short_loops_rolled(body, value);
    name_row_indices(builder.program(), body);
  }
  return rest;
}

/// Packed pixels are one long row of values, so the lanes go on from the first one's channels.
Block block_of_pixels(KernelBuilder &builder, const Step &step, const Expr &value,
                      const Rewriter &locate, const BlockColumns &place) {
  const Var &column = step.axis(Role::Column)->var;
  const StepAxis &channel = *step.axis(Role::Fixed);
  const int64_t pixels = step.share(Role::Column);
  const Var lane = make_counter("lane", 0, pixels - 1);
  const Var part = make_counter("part", 0, channel.hi);
  const Expr at =
      make_exact(Op::Add, {make_exact(Op::Mul, {value_of(part), place.columns}), value_of(lane)});
  const auto each_lane = [&](Block body) {
    For lanes = counted_loop(lane, integer(0), place.columns, std::move(body));
    lanes.hint = For::Hint::Vectorize;
    return lanes;
  };
  const auto each_value = [&](Block body) {
    rewrite_expressions(body, [&](const Expr &e) {
      return substitute(e, {column, channel.var}, {place.first, at});
    });
    For parts =
        counted_loop(part, integer(0), integer(channel.hi + 1), {each_lane(std::move(body))});
    parts.hint = For::Hint::Unroll;
    return parts;
  };
  const RegisterBlock registers{
      .dimensions = {builder.named_constant("block_values", pixels * (channel.hi + 1))},
      .point = {at},
      .at_each_point = each_value,
      .chunk_terms = most_chunk_terms,
      .unrolls_flush = false,
      .tests_length = true};
  Block body;
  const Expr rest = reduce_all(
      builder, with_plain_arms(builder.program(), value), registers, locate, [](const Exprs &) {},
      body);
  const Expr own = to_exact_expr(Linear::of(value_of(lane)) * (channel.hi + 1) +
                                 Linear::of(value_of(channel.var)));
  Block pixel{Declare{{column}, make_exact(Op::Add, {place.first, value_of(lane)})}};
  llvm::append_range(
      pixel,
      builder.compute_point(
          step, rewrite(rest, [&](const Expr &e) { return equal(e, at) ? own : e; }), locate));
  body.emplace_back(each_lane(std::move(pixel)));
  return body;
}

/// If the block has several rows, its loop down the tile.
Block block_at(KernelBuilder &builder, const Step &step, const Expr &value, const Rewriter &locate,
               const BlockColumns &place) {
  if (has_blocks_of_pixels(step)) return block_of_pixels(builder, step, value, locate, place);
  const Expr &columns = place.columns;
  const bool is_full = place.count == columns;
  const int64_t height = step.share(Role::Row);
  const Expr rows = height > 1 ? builder.named_constant("block_rows", height) : nullptr;
  const Expr bottom = rows ? builder.tile_end(Role::Row) : nullptr;
  const Var top = count_variable("block_top");
  const Var lane = make_counter("lane", 0, static_cast<int64_t>(columns->vars[0]->range.hi) - 1);
  const Var row = make_counter("row", 0, height - 1);
  bool terms_look_up = false;
  const auto each_column = [&](Block body) {
    // The loops that only clear or add the totals are vectors in any case.
    const bool looks_up = terms_look_up && has_read(body);
    body.insert(body.begin(), Declare{{step.axis(Role::Column)->var},
                                      make_exact(Op::Add, {place.first, value_of(lane)})});
    For loop = counted_loop(lane, integer(0), place.count, std::move(body));
    if (step.has_lanes()) loop.hint = looks_up ? For::Hint::LooksUp : For::Hint::Vectorize;
    return loop;
  };
  const Expr row_index = make_exact(Op::Add, {value_of(top), value_of(row)});
  // Rows past the bottom repeat the last, and are not stored.
  const auto each_row = [&](Block body) {
    body.insert(body.begin(),
                Declare{{step.axis(Role::Row)->var}, make(Op::Min, {row_index, plus(bottom, -1)})});
    For loop = counted_loop(row, integer(0), rows, std::move(body));
    loop.hint = For::Hint::Unroll;
    return loop;
  };
  // A loop of run-time length takes time to start, so the rows share one.
  const auto each_point = [&](Block body) {
    return !rows     ? each_column(std::move(body))
           : is_full ? each_row({each_column(std::move(body))})
                     : each_column({each_row(std::move(body))});
  };
  const RegisterBlock registers{
      .dimensions = rows ? Exprs{rows, columns} : Exprs{columns},
      .point = rows ? Exprs{value_of(row), value_of(lane)} : Exprs{value_of(lane)},
      .at_each_point = each_point,
      .chunk_terms = rows ? block_terms : most_chunk_terms,
      // Unrolled, it would make Clang keep the parts in memory.
      .unrolls_flush = !rows,
      .tests_length = builder.target().is_plain_c()};
  Block body;
  const Rewriter locate_term = [&](const Expr &e) {
    return with_lane_last(locate(e), step.axis(Role::Column)->var, place.first, lane);
  };
  const auto note_look_ups = [&](const Exprs &siblings) {
    terms_look_up = count_look_ups(tuple(siblings), step.axis(Role::Column)->var) > 0;
  };
  const Expr rest =
      reduce_all(builder, step.has_lanes() ? with_plain_arms(builder.program(), value) : value,
                 registers, locate_term, note_look_ups, body);

  if (rows && is_full && step.has_lanes() && !builder.group().is_on_host)
    pair_iterations(body, reductions_around_block(value)[0]->vars.back());
  body.emplace_back(each_column(builder.compute_element(step, rest, locate)));
  if (rows) {
    body.back() = counted_loop(row, integer(0),
                               make(Op::Min, {rows, make_exact(Op::Sub, {bottom, value_of(top)})}),
                               {Declare{{step.axis(Role::Row)->var}, row_index}, body.back()});
    body = {counted_loop(top, builder.tile_start(Role::Row), bottom, std::move(body), rows)};
  }
  return body;
}

For blocks_of(KernelBuilder &builder, const Step &step, const Expr &value, const Rewriter &locate,
              const Expr &columns, const Expr &start, const Expr &end, bool may_overlap) {
  const Var first = make_var("block_left", Type::I32, step.axis(Role::Column)->var->range);
  Block body = block_at(builder, step, value, locate, {value_of(first), columns, columns});
  if (!may_overlap) return counted_loop(first, start, end, std::move(body), columns);
  const Var next = renamed(first, "next_left");
  body.insert(
      body.begin(),
      Declare{{first}, make(Op::Min, {value_of(next), make_exact(Op::Sub, {end, columns})})});
  return counted_loop(next, start, end, std::move(body), columns);
}

}  // namespace

Expr with_lane_last(const Expr &e, const Var &column, const Expr &first, const Var &lane) {
  const std::function<Expr(const Expr &)> widened = [&](const Expr &index) {
    if (index->type == Type::I64 && index->op == Op::Add) return map_args(index, widened);
    const Expr &narrow = index->op == Op::Cast && index->type == Type::I64 ? index->args[0] : index;
    if (narrow->type != Type::I32 || !narrow->exact) return index;
    const Linear rest = exact_value(narrow) - Linear::of(value_of(column));
    const auto follows_column = [&](const Linear::Term &term) { return uses(term.atom, column); };
    if (rest.is_constant() || std::ranges::any_of(rest.terms, follows_column)) return index;
    return make_exact(Op::Add, {cast(Type::I64, substitute(narrow, {column}, {first})),
                                cast(Type::I64, value_of(lane))});
  };
  return rewrite(e, [&](const Expr &node) {
    return node->op == Op::Element ? map_args(node, widened) : node;
  });
}

bool may_repeat_points(const KernelBuilder &builder, const Step &step) {
  return step.has_lanes() && !step.initial && step.totals.empty() && !builder.group().is_update &&
         !contains(step.value, [&](const Expr &e) {
           return e->op == Op::Load
                      ? builder.writes_memory_of(e->array)
                      : e->op == Op::Read && llvm::is_contained(step.arrays, e->array);
         });
}

bool has_blocks_of_pixels(const Step &step) {
  const std::vector<NestLoop> channels = step.loops_over(Role::Fixed);
  return !channels.empty() && channels[0].mapping == Mapping::Unrolled &&
         step.share(Role::Column) > 1 && !reductions_around_block(step.value).empty();
}

Expr pixels_are_packed(const KernelBuilder &builder, const Step &step, const Expr &value) {
  const std::set<ArrayId> arrays = pixel_arrays_in(builder.program(), step, value);
  Exprs tests;
  for (const ArrayId id : arrays) {
    const Expr &stride = builder.stride_of(id, builder.program()[id].rank() - 2);
    if (!as_integer(stride))
      add_unique(tests, make(Op::Eq, {stride, integer(step.axis(Role::Fixed)->hi + 1, Type::I64)}));
  }
  return tests.empty() ? integer(arrays.empty() ? 0 : 1, Type::Bool) : join(Op::And, tests);
}

Expr block_columns(KernelBuilder &builder, const Step &step) {
  return builder.named_constant("block_columns", step.share(Role::Column));
}

Block lower_blocks(KernelBuilder &builder, const Step &step, const Expr &value,
                   const Rewriter &locate, const Expr &start, const Expr &end) {
  const Expr columns = block_columns(builder, step);
  const int64_t wide_step = step.loops_over(Role::Column)[0].wide_step;
  const bool overlaps = may_repeat_points(builder, step);
  if (wide_step == 0)
    return {blocks_of(builder, step, value, locate, columns, start, end, overlaps)};
  const Expr wide = builder.named_constant("wide_block_columns", wide_step);
  Block block{Remark{{}, "Wide vectors come with registers for a wider block."}};
  const Expr width =
      declare(block, count_variable("blocks_width"), make_exact(Op::Sub, {end, start}));
  const Expr whole = make_exact(Op::Mul, {make(Op::Div, {width, wide}), wide});
  const Expr middle = declare(block, make_var("wide_right", Type::I32),
                              make(Op::Select, {symbol("SL_WIDE_VECTORS", Type::Bool),
                                                make_exact(Op::Add, {start, whole}), start}));
  block.emplace_back(blocks_of(builder, step, value, locate, wide, start, middle, false));
  block.emplace_back(Remark{});
  block.emplace_back(blocks_of(builder, step, value, locate, columns, middle, end, overlaps));
  return block;
}

If lower_narrow_block(KernelBuilder &builder, const Step &step, const Expr &value,
                      const Rewriter &locate, const Expr &start, const Expr &end) {
  If any{make(Op::Lt, {start, end})};
  const Expr count =
      declare(any.then, count_variable("columns"), make_exact(Op::Sub, {end, start}));
  llvm::append_range(any.then, block_at(builder, step, value, locate,
                                        {start, count, block_columns(builder, step)}));
  return any;
}

}  // namespace sluice::cpu
