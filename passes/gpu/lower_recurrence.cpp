#include "passes/gpu/lower_recurrence.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/collisions.h"
#include "passes/gpu/runs.h"
#include "passes/gpu/thread_point.h"
#include "passes/lower/flatten.h"
#include "passes/lower/recurrence.h"
#include "passes/lower/stores.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

class AcrossLowerer {
 public:
  explicit AcrossLowerer(KernelBuilder &builder)
      : builder_(builder),
        step_(builder.group().output()),
        line_(*step_.axis(Role::Column)),
        point_(builder, step_),
        loop_(main_loop(step_.value)),
        range_(ranges_of(loop_)[0]),
        steps_(builder.named_constant("tile_steps", range_.var->loop.split)) {}

  void run() {
    Block &body = builder_.kernel().body;
    if (const StepAxis *row = step_.axis(Role::Row))
      declare(body, row->var, builder_.tile_start(Role::Row));
    body.emplace_back(builder_.introduce(step_));
    Block loads;
    Iteration iteration =
        iteration_of(builder_.program(), through_tiles(loop_->args.back(), loads));
    llvm::append_range(body, iteration.declarations);
    Block start;
    flatten(builder_.program(), without(step_.value, loop_), start);
    expand_stores(builder_, start);
    if (!iteration.start.empty())
      start.emplace_back(If{make(Op::Gt, {range_.end, range_.start}), std::move(iteration.start)});
    if (!start.empty()) body.push_back(on_each_line(std::move(start)));

    const Array &array = builder_.program()[iteration.target->array];
    const Var results = declare_tile(iteration.target->array, "new_");
    iteration.body.emplace_back(Assign{own_element(results), iteration.value});
    Block tile;
    if (!loads.empty())
      tile = {Remark{{}, "Each warp loads along a row."}, across_tile(std::move(loads))};
    // A border may have led the first reads to an element that another thread stores.
    tile.emplace_back(Barrier{.covers_global = !array.borders.empty()});
    tile.emplace_back(Remark{{}, "One thread steps along each row of the tile."});
    For steps =
        counted_loop(range_.var, make(Op::Max, {value_of(begin_), range_.start}),
                     intrinsic("next_step", Type::I32, {value_of(begin_), range_.end, steps_}),
                     std::move(iteration.body));
    tile.push_back(on_each_line({std::move(steps)}));
    tile.insert(tile.end(), {Barrier{}, Remark{{}, "Each warp stores along a row."},
                             across_tile({Assign{iteration.target, tile_element(results)}})});
    body.emplace_back(Remark{});
    body.emplace_back(
        For{begin_, fold(make(Op::BitAnd, {range_.start, integer(-range_.var->loop.split)})),
            range_.end, intrinsic("next_step", Type::I32, {value_of(begin_), range_.end, steps_}),
            std::move(tile)});
    rewrite_expressions(body, [&](const Expr &e) { return point_.locate(e); });
  }

 private:
  /// A row is an odd number of words long, so that the threads of a column are in different banks.
  Var declare_tile(ArrayId id, const std::string &prefix = "", const std::string &suffix = "") {
    const Array &array = builder_.program()[id];
    return builder_.declare_shared(
        make_var(prefix + array.name + suffix + "_tile", array.type, array.range, id),
        {builder_.tile_extent(Role::Column), plus(steps_, std::max(4 / bytes_of(array.type), 1))});
  }

  [[nodiscard]] Expr own_element(const Var &tile) const {
    return element(tile,
                   {thread_index(), make_exact(Op::Sub, {value_of(range_.var), value_of(begin_)})});
  }

  [[nodiscard]] Expr tile_element(const Var &tile) const {
    return element(tile, {value_of(row_), value_of(column_)});
  }

  /// Moves the loads that go along the row, and are always made, to `loads`.
  Expr through_tiles(const Expr &e, Block &loads) {
    Invariants point;
    point.add(range_.var);
    for (const StepAxis &axis : step_.axes) point.add(axis.var);
    const Expr load = bordered_load(e);
    if (load && !load->args.empty() && uses(load->args.back(), range_.var) && uses(e, line_.var) &&
        point.include(e) && std::ranges::none_of(load->args, [](const Expr &index) {
          return contains(index, [](const Expr &node) {
            return !node->args.empty() && !is_scalar_operation(node->op);
          });
        })) {
      for (const auto &[value, tile] : tiles_) {
        if (equal(value, e)) return own_element(tile);
      }
      if (tiles_.size() + 1 == gpu::most_recurrence_tiles) return e;
      const Step moving{.axes = {{.var = range_.var, .role = Role::Column}}};
      tiles_.emplace_back(
          e, declare_tile(load->array, "", position_suffix(moving, {load->args.back()})));
      loads.emplace_back(Assign{tile_element(tiles_.back().second), e});
      return own_element(tiles_.back().second);
    }
    Exprs args = e->args;
    for (size_t i = 0; i < args.size() && (i == 0 || !e->guards); i++)
      args[i] = through_tiles(args[i], loads);
    return with_args(e, std::move(args));
  }

  Expr declare_line(const Expr &place, Block &block) const {
    return make(Op::Lt, {declare(block, line_.var,
                                 make_exact(Op::Add, {builder_.tile_start(Role::Column), place})),
                         line_.end});
  }

  Statement on_each_line(Block work) {
    If has_line{make(Op::Lt, {thread_index(), builder_.tile_extent(Role::Column)})};
    const Expr is_in_domain = declare_line(thread_index(), has_line.then);
    has_line.then.emplace_back(If{is_in_domain, std::move(work)});
    return has_line;
  }

  Statement across_tile(Block work) {
    const Var point = count_variable("point");
    Block body;
    const Expr row = declare(body, row_, make(Op::Div, {value_of(point), steps_}));
    const Expr column = declare(body, column_, remainder_after(value_of(point), row, steps_));
    Exprs tests{declare_line(row, body)};
    const Expr position =
        declare(body, range_.var, make_exact(Op::Add, {value_of(begin_), column}));
    if (!is_integer_value(range_.start, 0)) tests.push_back(make(Op::Ge, {position, range_.start}));
    tests.push_back(make(Op::Lt, {position, range_.end}));
    body.emplace_back(If{join(Op::And, tests), std::move(work)});
    return counted_loop(point, thread_index(),
                        make_exact(Op::Mul, {builder_.tile_extent(Role::Column), steps_}),
                        std::move(body), builder_.threads());
  }

  KernelBuilder &builder_;
  const Step &step_;
  const StepAxis &line_;
  ThreadPoint point_;
  Expr loop_;
  ReductionRange range_;
  Expr steps_;
  Var begin_ = make_var(range_.var->name + "_begin", Type::I32);
  Var row_ = count_variable("row");
  Var column_ = count_variable("column");
  std::vector<std::pair<Expr, Var>> tiles_;
};

}  // namespace

bool steps_across_rows(const Program &program, const Group &group) {
  const Step &step = group.output();
  const Expr loop =
      group.is_update && program[group.result].is_recurrence && !program[group.result].is_joint
          ? main_loop(step.value)
          : nullptr;
  if (!loop || !group.nest.loops.empty() || step.axis(Role::Plane) != nullptr ||
      group.steps.size() > 1 || step.axis(Role::Column) == nullptr ||
      step.axis(Role::Fixed) != nullptr || loop->vars.size() != 1 || step.value->op == Op::Let)
    return false;
  const ReductionRange range = ranges_of(loop)[0];
  const Expr &store = under_lets(loop->args.back());
  if (store->op != Op::Store || range.step != 1 || !is_entry_value(range.start) ||
      !is_entry_value(range.end))
    return false;
  const Exprs target = target_of(store);
  Invariants point;
  point.add(range.var);
  for (const StepAxis &axis : step.axes) point.add(axis.var);
  const Int128 slope = linearize(target.back()).factor_of(value_of(range.var));
  // Until its tile is stored, memory has only the old value of each element.
  const std::function<bool(const Expr &)> reads_another = [&](const Expr &e) {
    if (e->op == Op::Previous) return false;
    return (e->op == Op::Load && e->array == store->array && !equal(e->args, target)) ||
           std::ranges::any_of(e->args, reads_another);
  };
  return (slope == 1 || slope == -1) && point.include(tuple(target)) &&
         !contains(tuple(target), is_read) && !reads_another(loop);
}

void lower_across_rows(KernelBuilder &builder) { AcrossLowerer(builder).run(); }

}  // namespace sluice
