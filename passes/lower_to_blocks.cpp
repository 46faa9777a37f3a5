// The threads of a block share out each step's points, with a barrier before a step that reads
// what an earlier one wrote. A block with totals goes along whole rows, tile by tile.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <bit>

#include "ir/linear.h"
#include "passes/flatten.h"
#include "passes/kernel_builder.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

Expr thread_index() { return make({.op = Op::ThreadIndex}); }

/// Where a thread stands in a block that shares rows.
struct Lanes {
  /// The threads to each row.
  Expr count;
  Expr lane;
  /// Its row within the tile, and whether that is in the domain. Null if there is only one.
  Expr row;
  Expr has_row;
};

class StepLowerer {
 public:
  StepLowerer(KernelBuilder &builder, const Step &step) : builder_(builder), step_(step) {}

  Block at_one_point() { return builder_.compute_point(step_, value_, locator()); }

  void over_tile(Block &block) {
    hoist_invariants(block);
    const Var point = count_variable("point");
    const Expr width = points_along(Role::Column);
    Block body;
    Expr points = width;
    places_[Role::Column] = value_of(point);
    if (step_.axis(Role::Row) != nullptr) {
      points = make_exact(Op::Mul, {points_along(Role::Row), width});
      places_[Role::Row] =
          declare(body, count_variable("row"), make(Op::Div, {value_of(point), width}));
      places_[Role::Column] = declare(body, count_variable("column"),
                                      remainder_after(value_of(point), places_[Role::Row], width));
    }
    Exprs in_domain;
    for (const auto &[role, place] : places_) in_domain.push_back(declare_index(role, body));
    body.emplace_back(If{join(Op::And, in_domain), at_one_point()});
    block.emplace_back(
        counted_loop(point, thread_index(), points, std::move(body), builder_.kernel().threads));
  }

  /// Each thread keeps to one row, whose index is declared already.
  void along_rows(const Lanes &lanes, Block &block) {
    hoist_invariants(block);
    const Var column = count_variable("column");
    places_ = {{Role::Row, lanes.row}, {Role::Column, value_of(column)}};
    Block body;
    const Expr has_column = declare_index(Role::Column, body);
    body.emplace_back(If{lanes.has_row ? make(Op::And, {lanes.has_row, has_column}) : has_column,
                         at_one_point()});
    block.emplace_back(
        counted_loop(column, lanes.lane, points_along(Role::Column), std::move(body), lanes.count));
  }

 private:
  Rewriter locator() {
    return [this](const Expr &e) {
      return rewrite(e, [this](const Expr &node) { return element_for(node); });
    };
  }

  void hoist_invariants(Block &block) {
    Invariants invariants;
    for (const StepAxis &axis : step_.axes) {
      if (axis.role == Role::Outer) invariants.add(axis.var);
    }
    Block hoisted;
    flatten(builder_.program(), invariants.take_lets(value_), hoisted);
    rewrite_expressions(hoisted, locator());
    llvm::append_range(block, hoisted);
  }

  /// Returns whether the index is in the step's domain.
  Expr declare_index(Role role, Block &block) {
    const StepAxis &axis = *step_.axis(role);
    const Expr index =
        declare(block, axis.var,
                plus(make_exact(Op::Add, {builder_.tile_start(role), places_[role]}), axis.lo));
    return make(Op::Lt, {index, plus(builder_.extent_along(axis), axis.hi)});
  }

  Expr points_along(Role role) {
    return plus(builder_.tile_extent(role), step_.axis(role)->halo());
  }

  Expr element_for(const Expr &e) {
    if (e->op == Op::Load) return cast(e->type, builder_.element_in_memory(e->array, e->args));
    if (e->op != Op::Read) return e;
    const Exprs subscripts = builder_.staged_subscripts(
        e->array, e->args, [&](const StepAxis &staged, const Expr &index) {
          const StepAxis &own = *step_.axis(staged.role);
          return to_exact_expr(Linear::of(places_.at(own.role)) +
                               (linearize(index) - Linear::of(value_of(own.var))) +
                               (own.lo - staged.lo));
        });
    return cast(e->type, element(builder_.staging_of(e->array).var, subscripts));
  }

  KernelBuilder &builder_;
  const Step &step_;
  Expr value_ = step_.value;
  /// Where the point is within the step's part of the tile.
  std::map<Role, Expr> places_;
};

/// `lanes` is null unless the group has totals.
void lower_tile(KernelBuilder &builder, const Lanes *lanes, Block &block) {
  const Group &group = builder.group();
  std::set<ArrayId> unsynchronized;
  for (const Step &step : group.steps) {
    if (contains(step.value, [&](const Expr &e) {
          return e->op == Op::Read && unsynchronized.contains(e->array);
        })) {
      block.emplace_back(Barrier{});
      unsynchronized.clear();
    }
    block.emplace_back(builder.introduce(step));
    StepLowerer lowerer(builder, step);
    if (step.axes.empty()) {
      llvm::append_range(block, lowerer.at_one_point());
    } else if (lanes != nullptr && &step == &group.output()) {
      lowerer.along_rows(*lanes, block);
    } else {
      lowerer.over_tile(block);
    }
    unsynchronized.insert(step.arrays.begin(), step.arrays.end());
  }
}

Lanes declare_lanes(KernelBuilder &builder) {
  Kernel &kernel = builder.kernel();
  const StepAxis *axis = builder.group().output().axis(Role::Row);
  if (axis == nullptr) return {kernel.threads, thread_index()};
  Lanes lanes{
      builder.named_constant("row_threads", gpu_block_threads / builder.group().tile_height)};
  lanes.row =
      declare(kernel.body, count_variable("own_row"), make(Op::Div, {thread_index(), lanes.count}));
  lanes.lane = declare(kernel.body, count_variable("lane"),
                       remainder_after(thread_index(), lanes.row, lanes.count));
  const Expr index = declare(kernel.body, axis->var,
                             make_exact(Op::Add, {builder.tile_start(Role::Row), lanes.row}));
  lanes.has_row = make(Op::Lt, {index, builder.extent_along(*axis)});
  return lanes;
}

/// Leaves each row's totals with its first thread. The order is fixed, so floats repeat exactly.
void combine_lanes(const Group &group, const Lanes &lanes, Kernel &kernel) {
  const Var round = make_counter(
      "round", 1, std::countr_zero(static_cast<uint64_t>(gpu_block_threads / group.tile_height)));
  Block body;
  const Expr distance =
      declare(body, make_var("distance", Type::I32, Range::between(1, gpu_block_threads / 2)),
              make(Op::Shr, {lanes.count, value_of(round)}));
  If combine{make(Op::Lt, {lanes.lane, distance})};
  kernel.body.emplace_back(
      Remark{{}, "Combine the parts of each row, halving their number each round."});
  for (const auto &[reduction, total] : group.totals) {
    const Var parts = make_var(total->name + "_parts", total->type, total->range);
    kernel.body.insert(kernel.body.begin(), Declare{{.var = parts,
                                                     .dimensions = {kernel.threads},
                                                     .is_writable = true,
                                                     .space = Space::Shared}});
    const Assign publish{element(parts, {thread_index()}), value_of(total)};
    kernel.body.emplace_back(publish);
    const Expr other = element(parts, {make_exact(Op::Add, {thread_index(), distance})});
    combine.then.insert(
        combine.then.end(),
        {Assign{value_of(total), make(combiner_of(reduction), {value_of(total), other})}, publish});
  }
  body.insert(body.end(), {Barrier{}, std::move(combine)});
  kernel.body.emplace_back(counted_loop(
      round, integer(1), integer(static_cast<int64_t>(round->range.hi) + 1), std::move(body)));
}

void lower_rows(KernelBuilder &builder, const Step &finish) {
  const Group &group = builder.group();
  Kernel &kernel = builder.kernel();
  const Lanes lanes = declare_lanes(builder);
  for (const auto &[reduction, total] : group.totals)
    kernel.body.emplace_back(Declare{{.var = total, .is_writable = true},
                                     constant(total->type, identity_of(reduction, total->type))});
  Block tile;
  lower_tile(builder, &lanes, tile);
  // The next tile replaces what is in shared memory.
  if (group.steps.size() > 1) tile.emplace_back(Barrier{});
  kernel.body.emplace_back(counted_loop(builder.tile_start(Role::Column)->vars[0], integer(0),
                                        group.domain.back(), std::move(tile),
                                        builder.tile_extent(Role::Column)));
  if (!group.totals.empty()) combine_lanes(group, lanes, kernel);
  const Expr is_first = make(Op::Eq, {lanes.lane, integer(0)});
  kernel.body.emplace_back(builder.introduce(finish));
  kernel.body.emplace_back(If{lanes.has_row ? make(Op::And, {is_first, lanes.has_row}) : is_first,
                              StepLowerer(builder, finish).at_one_point()});
}

std::string describe_tile(const Group &group) {
  if (group.finish && group.tile_height == 1)
    return "One block shares the reduction among its threads.";
  const std::string size =
      group.finish
          ? fmt::format("{} whole rows, {} columns at a time", group.tile_height, group.tile_width)
      : group.tile_height == 1
          ? fmt::format("a tile of {} elements", group.tile_width)
          : fmt::format("a tile of {} rows by {} columns", group.tile_height, group.tile_width);
  return fmt::format(
      "Each block takes {}, so that a warp's accesses are contiguous{}.", size,
      group.steps.size() > 1
          ? fmt::format(" and its stages fit in {} bytes of shared memory", group.fast_bytes)
          : "");
}

}  // namespace

void lower_to_blocks(KernelBuilder &builder) {
  const Group &group = builder.group();
  Kernel &kernel = builder.kernel();
  const bool is_scalar = group.domain.empty();
  kernel.threads =
      is_scalar ? integer(1) : builder.named_constant("block_threads", gpu_block_threads);
  if (!is_scalar) kernel.description = describe_tile(group);
  if (group.finish) {
    lower_rows(builder, *group.finish);
  } else {
    lower_tile(builder, nullptr, kernel.body);
  }
}

}  // namespace sluice
