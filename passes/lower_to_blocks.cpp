// The threads of a block share out each step's points, with a barrier before a step that reads
// what an earlier one wrote.
#include <fmt/format.h>

#include "passes/flatten.h"
#include "passes/kernel_builder.h"
#include "passes/linear.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

class StepLowerer {
 public:
  StepLowerer(KernelBuilder &builder, const Step &step) : builder_(builder), step_(step) {}

  void run(Block &block) {
    const Rewriter locate = [&](const Expr &e) {
      return rewrite(e, [&](const Expr &node) { return element_for(node); });
    };
    if (step_.axis(Role::Column) == nullptr) {
      for (Statement &statement : builder_.compute_point(step_, step_.value, locate))
        block.push_back(std::move(statement));
      return;
    }
    Invariants invariants;
    for (const StepAxis &axis : step_.axes) {
      if (axis.role == Role::Outer) invariants.add(axis.var);
    }
    Expr value = step_.value;
    Block hoisted;
    flatten(builder_.program(), invariants.take_lets(value), hoisted);
    rewrite_expressions(hoisted, locate);
    block.insert(block.end(), hoisted.begin(), hoisted.end());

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
    for (const auto &[role, place] : places_) {
      const StepAxis &axis = *step_.axis(role);
      const Expr index = declare(
          body, axis.var, plus(make_exact(Op::Add, {builder_.tile_start(role), place}), axis.lo));
      const Expr extent = builder_.extent_along(axis);
      in_domain.push_back(make(Op::Lt, {index, plus(extent, axis.hi)}));
    }
    body.emplace_back(If{join(Op::And, in_domain), builder_.compute_point(step_, value, locate)});
    block.emplace_back(counted_loop(point, make({.op = Op::ThreadIndex}), points, std::move(body),
                                    builder_.kernel().threads));
  }

 private:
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
  /// Where the point is within the step's part of the tile.
  std::map<Role, Expr> places_;
};

}  // namespace

void lower_to_blocks(KernelBuilder &builder) {
  const Group &group = builder.group();
  Kernel &kernel = builder.kernel();
  const bool is_scalar = group.domain.empty();
  kernel.threads =
      is_scalar ? integer(1) : builder.named_constant("block_threads", gpu_block_threads);
  if (!is_scalar) {
    const std::string size =
        group.tile_height == 1
            ? fmt::format("{} elements", group.tile_width)
            : fmt::format("{} rows by {} columns", group.tile_height, group.tile_width);
    kernel.description = fmt::format(
        "Each block takes a tile of {}, so that a warp's accesses are contiguous{}.", size,
        group.steps.size() > 1
            ? fmt::format(" and its stages fit in {} bytes of shared memory", group.fast_bytes)
            : "");
  }
  std::set<ArrayId> unsynchronized;
  for (const Step &step : group.steps) {
    if (contains(step.value, [&](const Expr &e) {
          return e->op == Op::Read && unsynchronized.contains(e->array);
        })) {
      kernel.body.emplace_back(Barrier{});
      unsynchronized.clear();
    }
    kernel.body.emplace_back(builder.introduce(step));
    StepLowerer(builder, step).run(kernel.body);
    unsynchronized.insert(step.arrays[0]);
  }
}

}  // namespace sluice
