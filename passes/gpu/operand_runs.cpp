#include "passes/gpu/operand_runs.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"

#include "passes/gpu/thread_point.h"

namespace sluice {
namespace {

/// The loads that go along the axis. Nothing if one does so under a test, or not by one element.
std::optional<Exprs> loads_along(const Program &program, const Expr &value, const Var &index) {
  Exprs loads;
  const bool has_obstacle = contains(value, [&](const Expr &e) {
    if (e->guards || binds_variables(e->op)) return true;
    if (e->op != Op::Load || !uses(e, index)) return false;
    add_unique(loads, e);
    Exprs rest = e->args;
    rest.back() = to_wrapping_expr(linearize(rest.back()) - Linear::of(value_of(index)));
    return uses(tuple(rest), index) || contains(tuple(rest), is_read) ||
           program[e->array].kind == Array::Kind::Table;
  });
  return has_obstacle || loads.empty() ? std::nullopt : std::optional(loads);
}

class OperandLoader {
 public:
  OperandLoader(KernelBuilder &builder, const Step &step)
      : builder_(builder),
        step_(step),
        point_(builder, step),
        outer_(step.axes[step.loops[0].axis]),
        inner_(step.axes[step.loops[1].axis]),
        run_(step.loops[1].step),
        across_(extent_of(inner_) / run_),
        runs_(across_ * extent_of(outer_)) {}

  Statement run(Expr value, Block &block) {
    const Expr turn = value_of(turn_);
    Block moves;
    const Expr has_outer = locate(moves);
    const Expr first =
        to_exact_expr(point_.tile_begin(step_, inner_) + linearize(point_.places.at(inner_.along)));
    const Expr count =
        make(Op::Select,
             {has_outer, to_exact_expr(linearize(inner_.end) - linearize(first)), integer(0)});
    const bool is_copy = value->op == Op::Load;
    for (const Expr &load : loads_along(builder_.program(), value, inner_.var).value_or(Exprs())) {
      const Var &memory = builder_.memory_of(load->array);
      const Var registers = renamed(memory, builder_.program()[load->array].name + "_runs");
      block.emplace_back(Declare{{.var = registers,
                                  .dimensions = {builder_.turns_for(runs_), integer(run_)},
                                  .is_writable = true}});
      const Expr start =
          builder_.element_in_memory(load->array, substitute(load, {inner_.var}, {first})->args);
      moves.emplace_back(Move{.registers = address(registers, {turn, integer(0)}),
                              .memory = address(memory, start->args),
                              .length = run_,
                              .piece = std::min(run_, gpu_vector_bytes / bytes_of(memory->type)),
                              .count = count});
      value = rewrite(value, [&](const Expr &e) {
        return equal(e, load) ? cast(e->type, element(registers, {turn, value_of(i_)})) : e;
      });
    }
    block.emplace_back(for_each_turn(std::move(moves)));

    Block stores;
    const Expr has_row = locate(stores);
    Expr &place = point_.places.at(inner_.along);
    place = make_exact(Op::Add, {place, value_of(i_)});
    Block each;
    const Expr index = declare(each, inner_.var,
                               to_exact_expr(point_.tile_begin(step_, inner_) + linearize(place)));
    // What was not loaded is 0 already.
    if (!is_copy)
      value = make({.op = Op::Select,
                    .type = value->type,
                    .args = {make(Op::And, {has_row, make(Op::Lt, {index, inner_.end})}), value,
                             integer(0, value->type)},
                    .guards = true});
    llvm::append_range(each, builder_.compute_point(
                                 step_, value, [&](const Expr &e) { return point_.locate(e); }));
    stores.emplace_back(unrolled_loop(i_, std::move(each)));
    return for_each_turn(std::move(stores));
  }

 private:
  int64_t extent_of(const StepAxis &axis) {
    return static_cast<int64_t>(range_of_entry(builder_.staged_extent(step_, axis)).hi);
  }

  /// Declares where the turn's run is, and returns whether its outer index is in range.
  Expr locate(Block &block) {
    const auto word = [](const StepAxis &axis) {
      return axis.role == StepAxis::Role::Plane ? "depth"
             : axis.role == StepAxis::Role::Row ? "row"
                                                : "column";
    };
    const auto name = [&](const StepAxis &axis) {
      return builder_.own_name(word(axis), std::string(word(axis)) + "_in_tile");
    };
    const Expr outer = declare(block, count_variable(name(outer_)),
                               make(Op::Div, {value_of(number_), integer(across_)}));
    point_.places[outer_.along] = outer;
    point_.places[inner_.along] = declare(
        block, count_variable(name(inner_)),
        make_exact(Op::Mul,
                   {remainder_after(value_of(number_), outer, integer(across_)), integer(run_)}));
    return make(Op::Lt,
                {declare(block, outer_.var,
                         to_exact_expr(point_.tile_begin(step_, outer_) + linearize(outer))),
                 outer_.end});
  }

  [[nodiscard]] For for_each_turn(Block work) const {
    return in_turns(builder_, turn_, number_, integer(runs_), std::move(work));
  }

  KernelBuilder &builder_;
  const Step &step_;
  ThreadPoint point_;
  const StepAxis &outer_;
  const StepAxis &inner_;
  int64_t run_;
  int64_t across_;
  int64_t runs_;
  Var turn_ = turn_counter(builder_, integer(runs_));
  Var number_ = count_variable("run");
  Var i_ = make_counter(builder_.own_letter("slot"), 0, run_ - 1);
};

}  // namespace

int64_t operand_run(const Program &program, const Plan &plan, const Group &group,
                    const Step &step) {
  if (step.loops.size() != 2 ||
      std::ranges::count(step.axes, StepAxis::Role::Plane, &StepAxis::role) != 1)
    return 1;
  const StepAxis &inner = step.axes[step.loops[1].axis];
  int64_t run = gpu_vector_bytes / 2;
  const Exprs loads = loads_along(program, step.value, inner.var).value_or(Exprs());
  for (const Expr &load : loads)
    run = std::min(run, gpu_vector_bytes / bytes_of(plan.buffer_of(load->array).type));
  const int64_t extent = group.nest.tile(inner.along) + inner.halo();
  return loads.empty() ? 1 : std::min(run, extent & -extent);
}

Statement load_operand_in_runs(KernelBuilder &builder, const Step &step, const Expr &value,
                               Block &block) {
  return OperandLoader(builder, step).run(value, block);
}

}  // namespace sluice
