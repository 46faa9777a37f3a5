#include "passes/gpu/lower_step.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/gpu/load_tile.h"
#include "passes/gpu/operand_runs.h"
#include "passes/gpu/visit.h"
#include "passes/lower/flatten.h"
#include "passes/lower/long_sums.h"
#include "passes/lower/register_block.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// Whether `e` is safe to compute at any point of a tile, needed or not.
bool reads_only_tiles(const Group &group, const Step &step, const Expr &e) {
  if (e->op == Op::Read)
    return std::ranges::any_of(group.staging(e->array)->axes, &StepAxis::is_tiled);
  if (e->op == Op::Variable)
    return group.is_contraction || std::ranges::none_of(step.axes, [&](const StepAxis &axis) {
             return axis.is_tiled() && is_ref(e, axis.var);
           });
  return e->op != Op::Load && e->op != Op::Extern && e->op != Op::Call && e->op != Op::Procedure &&
         std::ranges::all_of(e->args,
                             [&](const Expr &arg) { return reads_only_tiles(group, step, arg); });
}

/// The reduction of one iteration, if the step's totals can take its terms one by one. Else null.
Expr terms_of_iteration(const Group &group, const Step &step) {
  const Expr &value = step.value;
  if (!step.initial || block_loops(step).empty() || value->args.size() != 2 ||
      value->args[0]->op != Op::Read || !is_reduce(value->args[1]) ||
      reductions_around_block(value) != Exprs{value->args[1]})
    return nullptr;
  const auto is_whole = [](const ReductionRange &range) { return range.step == 1; };
  const bool has_chunks = llvm::all_of(llvm::drop_end(group.nest.reductions), is_whole) &&
                          group.nest.reductions.back().var->loop.split > 1;
  return value->op != Op::Accumulate || has_chunks ? value->args[1] : nullptr;
}

/// What a thread does with a block of points, whose first is at the visit's places. `parts` takes
/// the place of the step's totals, unless it is null.
void compute_block(Visit &visit, const Var &parts, Block &block) {
  ThreadPoint &point = visit.point;
  const Step &step = point.step;
  RegisterBlock registers{.chunk_terms = most_chunk_terms};
  for (const NestLoop &loop : block_loops(step)) {
    const StepAxis &axis = step.axes[loop.axis];
    const int64_t count = step.share(axis.role) / loop.step;
    const Expr counter =
        value_of(make_counter(axis.role == Role::Row ? "down" : "across", 0, count - 1));
    registers.dimensions.push_back(integer(count));
    registers.point.push_back(counter);
    point.places[axis.along] =
        to_exact_expr(linearize(point.places[axis.along]) + Linear::of(counter) * loop.step);
    if (point.slot) point.slot = to_exact_expr(linearize(point.slot) * count + Linear::of(counter));
  }
  const bool needs_test =
      !step.initial || !reads_only_tiles(point.builder.group(), step, visit.value);
  const auto in_loops = [&](llvm::function_ref<void(const Expr &, Block &)> work) {
    Block body;
    const Expr is_needed = visit.declare_indices(body);
    work(needs_test ? is_needed : nullptr, body);
    for (const Expr &counter : llvm::reverse(registers.point))
      body = {unrolled_loop(counter->vars[0], std::move(body))};
    return std::get<For>(body[0]);
  };
  registers.at_each_point = [&](Block work) {
    return in_loops([&](const Expr &is_needed, Block &body) { add_if(body, is_needed, work); });
  };
  if (const Expr terms = terms_of_iteration(point.builder.group(), step)) {
    Block body;
    const Expr term = flatten(point.builder.program(), terms->args.back(), body);
    const Expr own = parts ? element(parts, {point.slot}) : point.locate(step.value->args[0]);
    body.emplace_back(Assign{own, Combiner::Part{terms->reduction}.combined(own, term)});
    Block loops = sluice::in_loops(point.builder.program(), ranges_of(terms),
                                   {registers.at_each_point(std::move(body))});
    rewrite_expressions(loops, [&](const Expr &e) { return point.locate(e); });
    return llvm::append_range(block, loops);
  }
  if (!reductions_around_block(visit.value).empty())
    visit.value = reduce_in_block(
        point.builder.program(), visit.value, registers,
        [&](const Expr &e) { return point.locate(e); }, block);
  block.emplace_back(
      in_loops([&](const Expr &is_needed, Block &body) { visit.compute(is_needed, body); }));
}

/// Whether a thread's block is one run in each of several rows, and has no loop around it.
bool is_stack(const Step &step, const Expr &value) {
  return step.share(Role::Row) > 1 && step.run() > 1 && step.share(Role::Column) == step.run() &&
         reductions_around_block(value).empty();
}

/// A row that is not needed ends the loop. With a test around each row instead, the target's
/// compiler could not use one row's values for the next.
void compute_stack(Visit &visit, Block &block) {
  ThreadPoint &point = visit.point;
  const StepAxis &rows = *point.step.axis(Role::Row);
  const Var down = make_counter("down", 0, point.step.share(Role::Row) - 1);
  Expr &row = point.places[rows.along];
  row = to_exact_expr(linearize(row) + Linear::of(value_of(down)));
  Block body;
  if (Shares(visit, false).is_ragged(rows))
    body.emplace_back(If{make(Op::Ge, {row, visit.points_along(rows)}), {Leave{}}});
  const Expr is_needed = visit.declare_indices(body);
  Exprs outside = is_needed ? terms_of(Op::And, is_needed) : Exprs();
  for (Expr &test : outside) test = negation_of(test);
  if (is_needed && !point.builder.group().is_staged(point.step))
    body.emplace_back(If{join(Op::Or, outside), {Leave{}}});
  visit.compute(nullptr, body);
  block.emplace_back(unrolled_loop(down, std::move(body)));
}

/// Moves each slice of a queue back by one place, to make room for the newest.
void advance_queue(const KernelBuilder &builder, const Step &step, Block &block) {
  const Declaration &queue = builder.staging_of(step.arrays[0]);
  const Expr age = value_of(make_counter("age", 0, step.ring - 2));
  const Expr slot = value_of(
      make_counter("slot", 0, static_cast<int64_t>(range_of_entry(queue.dimensions[1]).hi) - 1));
  block.emplace_back(unrolled_loop(
      age->vars[0], {unrolled_loop(slot->vars[0], queue.dimensions[1],
                                   {Assign{element(queue.var, {age, slot}),
                                           element(queue.var, {plus(age, 1), slot})}})}));
}

/// How far the queue's part of the tile starts from the slice's, along the axis with this role.
int64_t inset_of(const Step &slice, const Step &queue, Role role) {
  return origin_of(queue, *queue.axis(role)) - origin_of(slice, *slice.axis(role));
}

/// Whether the thread is at a point of `slice` that the queue lacks.
Expr is_in_halo(const ThreadPoint &point, const Step &queue) {
  Exprs tests;
  for (const Role role : {Role::Row, Role::Column}) {
    const size_t along = queue.axis(role)->along;
    tests.push_back(
        make(Op::Inside, {plus(point.places.at(along), -inset_of(point.step, queue, role)),
                          point.builder.tile_extent(along)}));
  }
  return make(Op::Not, {join(Op::And, tests)});
}

}  // namespace

For loop_along_row(const Var &var, const Expr &offset, const Expr &piece, const Expr &end,
                   const Lanes &lanes, Block body) {
  if (!lanes.segments) return counted_loop(var, offset, end, std::move(body), piece);
  const Expr start = make_exact(Op::Mul, {lanes.segment, piece});
  return {var, is_integer_value(offset, 0) ? start : make_exact(Op::Add, {start, offset}), end,
          intrinsic("next_step", Type::I32,
                    {value_of(var), end, make_exact(Op::Mul, {lanes.segments, piece})}),
          std::move(body)};
}

void StepWriter::synchronize(Block &block) {
  if (!operand_stores_.empty())
    block.emplace_back(
        Remark{{}, "Store only now, so that all those loads are in flight at once."});
  llvm::append_range(block, std::exchange(operand_stores_, {}));
  if (!std::exchange(unsynchronized_, {}).empty()) block.emplace_back(Barrier{});
}

void StepWriter::introduce(Steps steps, Block &block) {
  const Step &step = steps[0];
  if (builder_.is_pooled(step) || contains(step.value, [&](const Expr &e) {
        return e->op == Op::Read && unsynchronized_.contains(e->array);
      }))
    synchronize(block);
  // The planes of one array are copied one after another.
  const Remark remark = builder_.introduce(step);
  const auto is_call = [](const Statement &statement) {
    return std::holds_alternative<Evaluate>(statement);
  };
  const auto before = std::find_if_not(block.rbegin(), block.rend(), is_call);
  const auto *last = before != block.rend() ? std::get_if<Remark>(&*before) : nullptr;
  if (!step.is_copy() || last == nullptr || last->text != remark.text) block.emplace_back(remark);
  if (step.memory == Step::Memory::Fast) unsynchronized_.insert(step.arrays[0]);
  if (step.is_queue) advance_queue(builder_, step, block);
}

void StepWriter::open_loop(Steps inside, size_t level, Block &block) {
  synchronize(block);
  for (const Step &step : inside) {
    if (step.is_queue && step.stored_in == level) {
      const Declaration &queue = builder_.staging_of(step.arrays[0]);
      block.insert(block.end(),
                   {Remark{}, Declare{queue, tuple({tuple({integer(0, queue.var->type)})})}});
    }
    if (!step.initial || step.stored_in != level) continue;
    Declaration totals = builder_.staging_of(step.arrays[0]);
    const bool has_parts =
        step.value->op == Op::Accumulate && terms_of_iteration(builder_.group(), step);
    totals.is_volatile = has_parts && builder_.group().is_contraction;
    block.insert(
        block.end(),
        {Remark{{},
                totals.is_volatile
                    ? "The totals change seldom, and volatile leaves the registers to their parts."
                    : ""},
         Declare{totals}});
    if (!has_parts) continue;
    totals.is_volatile = false;
    totals.var = parts_[&step] = renamed(totals.var, totals.var->name + "_part");
    block.emplace_back(Declare{totals});
  }
}

For StepWriter::at_each_total(const Step &step,
                              llvm::function_ref<Block(const Expr &, const Expr &)> work) const {
  const Declaration &totals = builder_.staging_of(step.arrays[0]);
  const Expr &slots = totals.dimensions[0];
  const Var slot = make_counter("i", 0, static_cast<int64_t>(range_of_entry(slots).hi) - 1);
  const Expr part = parts_.contains(&step) ? element(parts_.at(&step), {value_of(slot)}) : nullptr;
  return unrolled_loop(slot, slots, work(element(totals.var, {value_of(slot)}), part));
}

void StepWriter::start_totals(const Step &step, bool /*is_whole*/, Block &block) {
  block.emplace_back(at_each_total(step, [&](const Expr &total, const Expr &part) {
    const Expr initial = cast(total->type, step.initial);
    return part ? Block{Assign{total, initial}, Assign{part, initial}}
                : Block{Assign{total, initial}};
  }));
}

void StepWriter::add_in_chunks(Steps inside, size_t level, For &loop) const {
  const auto first =
      std::ranges::find_if(inside, [&](const Step &step) { return parts_.contains(&step); });
  if (first == inside.end()) return;
  const std::vector<ReductionRange> &ranges = builder_.group().nest.reductions;
  // Short loops go within a chunk, so that chunks are long.
  int64_t outer = 1;
  for (const ReductionRange &range : llvm::drop_end(ranges))
    outer = std::min<int64_t>(outer * range.count().value_or(max_extent), max_extent);
  const bool is_outermost = outer > 0 && outer * ranges.back().step <= gpu::terms_per_chunk;
  if (level != first->stored_in + (is_outermost ? 0 : ranges.size() - 1)) return;
  const int64_t length =
      std::max<int64_t>(gpu::terms_per_chunk / (is_outermost ? outer : 1) / ranges.back().step, 1) *
      ranges.back().step;
  For chunks{make_var(ranges.back().var->name + "_first", Type::I32, ranges.back().var->range)};
  chunks.body = {
      std::move(loop),
      Remark{{}, "Each part goes into its total, and starts again as what that has lost of it."}};
  for_each_loop(chunks.body, [&](For &inner) {
    if (inner.var != ranges.back().var) return;
    chunks.start = std::exchange(inner.start, value_of(chunks.var));
    chunks.end = std::exchange(inner.end, chunk_end(chunks.var, inner.end, length));
    chunks.next = next_value(chunks.var, chunks.end, length);
  });
  for (const Step &step : inside) {
    if (!parts_.contains(&step)) continue;
    chunks.body.emplace_back(at_each_total(step, [](const Expr &total, const Expr &part) {
      Block block;
      const Expr addend = declare(block, make_var("addend", Type::F32), part);
      block.insert(block.end(), {Assign{part, intrinsic("lost_in_sum", Type::F32, {total, addend})},
                                 Assign{total, make(Op::Add, {total, addend})}});
      return block;
    }));
  }
  loop = std::move(chunks);
}

void StepWriter::close_loop(Steps inside, size_t level, For &loop, Block & /*block*/) {
  const auto is_replaced = [&](const Step &step) {
    return step.memory == Step::Memory::Fast && step.computed_in.size() == level + 1;
  };
  if (std::ranges::any_of(inside, is_replaced)) {
    // The next iteration replaces what is in shared memory.
    loop.body.emplace_back(Barrier{});
    unsynchronized_.clear();
  }
  add_in_chunks(inside, level, loop);
}

Expr StepWriter::hoist(const Step &step, Block &block) {
  Invariants invariants;
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Outer) invariants.add(axis.var);
  }
  Expr value = step.value;
  Block hoisted;
  flatten(builder_.program(), invariants.take_lets(value), hoisted);
  builder_.roll(step, hoisted, value);
  rewrite_expressions(hoisted,
                      [&](const Expr &e) { return ThreadPoint(builder_, step).locate(e); });
  llvm::append_range(block, hoisted);
  return value;
}

Block StepWriter::at_one_point(const Step &step) {
  return builder_.compute_point(
      step, step.value, [&](const Expr &e) { return ThreadPoint(builder_, step).locate(e); });
}

void StepWriter::over_tile(const Step &step, Block &block) {
  introduce({&step, 1}, block);
  compute({&step, 1}, block);
}

void StepWriter::compute(Steps steps, Block &block) {
  const Step &step = steps[0];
  const Expr value = hoist(step, block);
  if (std::ranges::none_of(step.axes, &StepAxis::is_tiled)) {
    Block body = builder_.compute_element(
        step, value, [&](const Expr &e) { return ThreadPoint(builder_, step).locate(e); });
    if (step.axes.empty()) return llvm::append_range(block, body);
    block.emplace_back(shared_out(builder_, step.axes, std::move(body)));
    return;
  }
  const Group &group = builder_.group();
  Visit visit(builder_, step, value);
  if (const Expr call = block_loops(step).empty() && !step.is_operand && !step.centre
                            ? load_tile(visit.point, value)
                            : nullptr) {
    block.emplace_back(Evaluate{call});
    if (step.border_fill) fill_border(step, *step.border_fill, block);
    return;
  }
  if (step.is_operand && step.loops.back().step > 1)
    return operand_stores_.push_back(load_operand_in_runs(builder_, step, value, block));
  if (step.centre) copy_centre(step, *group.staging(*step.centre), block);
  const bool has_own_points =
      step.is_private() ||
      (&step == &group.output() && std::ranges::any_of(group.steps, &Step::is_private));
  Statement work = for_each_share(visit, has_own_points, [&](Block &body) {
    if (!has_own_points && is_stack(step, value)) return compute_stack(visit, body);
    if (!block_loops(step).empty())
      return compute_block(visit, parts_.contains(&step) ? parts_.at(&step) : nullptr, body);
    Block own;
    const Expr is_needed = visit.declare_indices(own);
    visit.compute(is_needed, own);
    add_if(body, step.centre ? is_in_halo(visit.point, *group.staging(*step.centre)) : nullptr,
           std::move(own));
  });
  visit.declare_interior(block);
  block.push_back(std::move(work));
  if (step.border_fill) fill_border(step, *step.border_fill, block);
}

void StepWriter::copy_centre(const Step &slice, const Step &queue, Block &block) const {
  const Group &group = builder_.group();
  Visit visit(builder_, queue, nullptr);
  block.push_back(for_each_share(visit, true, [&](Block &body) {
    const Expr lane = value_of(make_counter("slot", 0, queue.run() - 1));
    const auto place = [&](const StepAxis &axis, const Expr &) {
      const Linear own =
          linearize(visit.point.places.at(axis.along)) + inset_of(slice, queue, axis.role);
      return to_exact_expr(axis.role == Role::Column && queue.run() > 1 ? own + Linear::of(lane)
                                                                        : own);
    };
    const Linear first = linearize(visit.point.slot) * queue.run();
    const Expr age =
        integer(group.marched_axis(slice)->hi - group.marched_axis(queue)->hi + queue.ring - 1);
    const Assign copy{
        element(builder_.staging_of(slice.arrays[0]).var,
                builder_.staged_subscripts(slice.arrays[0], point_of(slice), place)),
        element(builder_.staging_of(queue.arrays[0]).var,
                {age, to_exact_expr(queue.run() > 1 ? first + Linear::of(lane) : first)})};
    body.push_back(queue.run() > 1 ? Statement(unrolled_loop(lane->vars[0], {copy})) : copy);
  }));
}

void StepWriter::fill_border(const Step &step, const BorderFill &fill, Block &block) {
  const ArrayId id = step.arrays[0];
  const Array &stage = builder_.program()[id];
  Visit visit(builder_, step, nullptr);
  const ThreadPoint &point = visit.point;
  const Var number = count_variable("point");
  Block body;
  const Shares points(visit, true);
  points.declare_places(value_of(number), body);
  std::vector<Linear> tile_is_inside;
  std::vector<Linear> is_inside;
  std::vector<Linear> is_read;
  Exprs indices;
  for (const auto &[own, reach] : llvm::zip(step.axes, fill.axes)) {
    indices.push_back(value_of(reach.var));
    if (!own.is_tiled()) continue;
    const Linear begin = point.tile_begin(step, own);
    const Linear index = Linear::of(
        declare(body, reach.var, to_exact_expr(begin + linearize(point.places.at(own.along)))));
    llvm::append_range(is_read, point.needed(reach, index, index));
    if (own.var == reach.var) continue;
    llvm::append_range(is_inside, point.needed(own, index, index));
    llvm::append_range(tile_is_inside,
                       point.needed(own, begin, begin + linearize(visit.points_along(own)) - 1));
  }
  const auto place = [&](const StepAxis &axis, const Expr &) {
    return point.places.at(axis.along);
  };
  const Expr target =
      element(builder_.staging_of(id).var, builder_.staged_subscripts(id, indices, place));
  // No axis of this step is in its indices, so each is located by where it is in the array.
  const Step no_axes;
  const Expr source = ThreadPoint(builder_, no_axes).locate(fill.value);
  body.emplace_back(
      If{make(Op::And, {negation_of(all_nonnegative(is_inside)), all_nonnegative(is_read)}),
         point.over_channels(target, {Assign{target, cast(target->type, source)}})});
  synchronize(block);
  block.emplace_back(
      Remark{{}, fmt::format("A tile at an edge fills in the border of {}.", stage.name)});
  block.emplace_back(If{
      negation_of(all_nonnegative(tile_is_inside)),
      {counted_loop(number, thread_index(), points.count(), std::move(body), builder_.threads())}});
  unsynchronized_.insert(id);
}

void StepWriter::along_tile(const Step &step, const Lanes &lanes, Block &block) {
  introduce({&step, 1}, block);
  Visit visit(builder_, step, hoist(step, block));
  const Var column = count_variable("column");
  if (lanes.row) visit.point.places[step.axis(Role::Row)->along] = lanes.row;
  visit.point.places[step.axis(Role::Column)->along] = value_of(column);
  Block body;
  visit.declare_index(*step.axis(Role::Column), body);
  const Expr has_column = all_nonnegative(visit.needed(*step.axis(Role::Column)));
  visit.compute(lanes.has_row ? make(Op::And, {lanes.has_row, has_column}) : has_column, body);
  const Expr start = scaled_by(lanes.lane, step.run());
  if (step.width == range_of_entry(lanes.count).lo * step.run()) {
    body.insert(body.begin(), Declare{{column}, start});
    block.emplace_back(If{nullptr, std::move(body)});
    return;
  }
  block.emplace_back(counted_loop(column, start, builder_.tile_extent(Role::Column),
                                  std::move(body), scaled_by(lanes.count, step.run())));
}

Var StepWriter::along_row(const Step &step, const Lanes &lanes, Block &block) {
  introduce({&step, 1}, block);
  Visit visit(builder_, step, hoist(step, block));
  Block body;
  visit.compute(nullptr, body);
  Var counter = visit.variable_of(*step.axis(Role::Column));
  add_if(block, lanes.has_row,
         {loop_along_row(counter, scaled_by(lanes.lane, step.run()),
                         scaled_by(lanes.count, step.run()), builder_.group().nest.domain.back(),
                         lanes, std::move(body))});
  return counter;
}

}  // namespace sluice
