#include "passes/gpu/sweeps_in_tiles.h"

#include <llvm/ADT/STLExtras.h>
#include <numeric>

#include "passes/analysis/collisions.h"
#include "passes/analysis/invariants.h"
#include "passes/analysis/offsets.h"
#include "passes/gpu/runs.h"
#include "passes/gpu/sweep.h"
#include "passes/gpu/thread_point.h"
#include "passes/lower/flatten.h"
#include "passes/lower/recurrence.h"
#include "passes/lower/stores.h"
#include "passes/tuning/gpu.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// Whether the element moves along a row as `counter` does, and each line has its own.
bool goes_along_row(const Step &step, const Exprs &indices, const Var &counter) {
  Invariants point;
  point.add(counter);
  for (const StepAxis &axis : step.axes) point.add(axis.var);
  const Expr all = tuple(indices);
  return !indices.empty() && uses(indices.back(), counter) &&
         uses(all, step.axis(Role::Column)->var) && point.include(all) && !contains(all, is_read);
}

int64_t tile_bytes(int64_t steps, int64_t element_bytes) {
  return warp_threads * (steps * element_bytes + std::max<int64_t>(element_bytes, 4));
}

class TileSweeper {
 public:
  explicit TileSweeper(KernelBuilder &builder)
      : builder_(builder),
        step_(builder.group().output()),
        line_(*step_.axis(Role::Column)),
        body_(builder.kernel().body) {}

  void run() {
    if (const StepAxis *row = step_.axis(Role::Row))
      declare(body_, row->var, builder_.tile_start(Role::Row));
    body_.emplace_back(builder_.introduce(step_));
    Block pending;
    for (const Expr &item : items_of(step_.value)) {
      if (is_sweep(item)) {
        add_sweep(item, std::exchange(pending, {}));
      } else {
        flatten(builder_.program(), item, pending);
      }
    }
    add_own_work(std::move(pending));
    expand_stores(builder_, body_);
    rewrite_expressions(body_,
                        [&](const Expr &e) { return ThreadPoint(builder_, step_).locate(e); });
  }

 private:
  /// What each line's thread does by itself may need what other threads have stored.
  void add_own_work(Block work, bool precedes_sweep = false) {
    if ((precedes_sweep || !work.empty()) && std::exchange(has_shared_stores_, false))
      body_.emplace_back(Barrier{.covers_global = true});
    if (!work.empty()) body_.push_back(on_each_line(std::move(work)));
  }

  /// A tile that is not `taken`, or null if there is no room. Its rows are an odd number of words
  /// long, so that the threads of a column are in different banks.
  Var take_tile(ArrayId id, Type type, std::set<Var> &taken) {
    for (const Var &tile : tiles_) {
      if (tile->type == type && taken.insert(tile).second) return tile;
    }
    const int64_t bytes = tile_bytes(range_.var->loop.split, bytes_of(type));
    if (bytes_ + bytes > builder_.target().fast_bytes) return nullptr;
    bytes_ += bytes;
    const Var tile =
        make_var(builder_.program()[id].name + "_tile", type, Range::of_type(type), id);
    taken.insert(tiles_.emplace_back(tile));
    return builder_.declare_shared(
        tile, {builder_.tile_extent(Role::Column), plus(steps_, std::max(4 / bytes_of(type), 1))});
  }

  /// Returns the statements that fill the tiles.
  Block load_through_tiles(Sweep &sweep) {
    std::set<Var> taken;
    Block loads;
    Block own;
    for (const auto &[var, value] : sweep.loads) {
      const Expr load = bordered_load(value);
      const Var tile = goes_along_row(step_, load->args, range_.var)
                           ? take_tile(load->array, var->type, taken)
                           : nullptr;
      if (tile) loads.emplace_back(Assign{tile_element(tile), value});
      declare(own, var, tile ? own_element(tile) : value);
    }
    sweep.body.insert(sweep.body.begin(), own.begin(), own.end());
    return loads;
  }

  /// The same for those that empty them. A result takes the place of what its iteration has read.
  Block store_through_tiles(Sweep &sweep) {
    std::set<Var> taken;
    Block stores;
    for (Statement &statement : sweep.body) {
      const auto *evaluate = std::get_if<Evaluate>(&statement);
      if (evaluate == nullptr || !llvm::is_contained(sweep.stores, evaluate->call) ||
          !goes_along_row(step_, target_of(evaluate->call), range_.var))
        continue;
      const Expr store = evaluate->call;
      const Var tile = take_tile(store->array, store->args.back()->type, taken);
      if (!tile) continue;
      statement = Assign{own_element(tile), store->args.back()};
      stores.emplace_back(
          Assign{read(store->array, tile->type, target_of(store), Op::Load), tile_element(tile)});
    }
    return stores;
  }

  void add_sweep(const Expr &loop, Block before) {
    Sweep sweep = sweep_of(builder_, loop, body_);
    range_ = sweep.range;
    steps_ = builder_.named_constant("tile_steps", range_.var->loop.split);
    begin_ = make_var(range_.var->name + "_begin", Type::I32);
    const Expr runs = fold(make(Op::Gt, {range_.end, range_.start}));
    const auto if_it_runs = [&](Block work, Block &block) {
      if (!work.empty()) add_if(block, is_integer_value(runs, 1) ? nullptr : runs, std::move(work));
    };
    for (const Var &var : sweep.registers)
      body_.emplace_back(Declare{{.var = var, .is_writable = true}, integer(0, var->type)});
    const bool has_own_stores = !before.empty() || has_swept_;
    if_it_runs(std::move(sweep.start), before);
    add_own_work(std::move(before), true);
    if (has_own_stores) body_.emplace_back(Barrier{.covers_global = true});

    Block piece;
    if (Block loads = load_through_tiles(sweep); !loads.empty())
      piece = {Remark{{}, "Each warp loads along a row."}, across_tile(std::move(loads))};
    Block stores = store_through_tiles(sweep);
    const Expr next = intrinsic("next_step", Type::I32, {value_of(begin_), range_.end, steps_});
    piece.insert(
        piece.end(),
        {Barrier{.covers_global = true}, Remark{{}, "One thread steps along each row of the tile."},
         on_each_line({counted_loop(range_.var, make(Op::Max, {value_of(begin_), range_.start}),
                                    next, std::move(sweep.body))}),
         Barrier{}});
    if (!stores.empty())
      piece.insert(piece.end(),
                   {Remark{{}, "Each warp stores along a row."}, across_tile(std::move(stores))});
    body_.insert(
        body_.end(),
        {Remark{},
         For{begin_, fold(make(Op::BitAnd, {range_.start, integer(-range_.var->loop.split)})),
             range_.end, next, std::move(piece)}});
    has_swept_ = has_shared_stores_ = true;

    Block ending;
    if_it_runs(std::move(sweep.ending), ending);
    add_own_work(std::move(ending));
  }

  [[nodiscard]] Expr own_element(const Var &tile) const {
    return element(tile,
                   {thread_index(), make_exact(Op::Sub, {value_of(range_.var), value_of(begin_)})});
  }
  [[nodiscard]] Expr tile_element(const Var &tile) const {
    return element(tile, {value_of(row_), value_of(column_)});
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
    const Expr count = make_exact(Op::Mul, {builder_.tile_extent(Role::Column), steps_});
    return in_turns(builder_, turn_counter(builder_, count), point, count, std::move(body));
  }

  KernelBuilder &builder_;
  const Step &step_;
  const StepAxis &line_;
  Block &body_;
  Var row_ = count_variable("row");
  Var column_ = count_variable("column");
  /// The sweeps take turns in them.
  std::vector<Var> tiles_;
  int64_t bytes_ = 0;
  bool has_swept_ = false;
  bool has_shared_stores_ = false;
  // Of the sweep at hand.
  ReductionRange range_;
  Expr steps_;
  Var begin_;
};

}  // namespace

int64_t steps_in_tile(const Program &program, const Group &group) {
  const Step &step = group.output();
  if (!group.is_update || !program[group.result].is_recurrence || !group.nest.loops.empty() ||
      step.axis(Role::Plane) != nullptr || group.steps.size() > 1 ||
      step.axis(Role::Column) == nullptr || step.axis(Role::Fixed) != nullptr)
    return 0;
  int64_t steps = warp_threads;
  bool has_sweep = false;
  for (const Expr &item : items_of(step.value)) {
    if (item->op == Op::Let && contains(item, is_sweep)) return 0;
    if (!is_sweep(item)) continue;
    const ReductionRange range = ranges_of(item)[0];
    bool stores_along_row = false;
    Exprs loads;
    for_each_node(item, [&](const Expr &e) {
      if (e->op == Op::Load && goes_along_row(step, e->args, range.var) &&
          !llvm::is_contained(step.arrays, e->array))
        add_unique(loads, e);
      if (e->op != Op::Store || !goes_along_row(step, target_of(e), range.var)) return;
      const Int128 slope = linearize(target_of(e).back()).factor_of(value_of(range.var));
      stores_along_row = stores_along_row || slope * slope == 1;
      add_unique(loads, read(e->array, program[e->array].type, {}));
    });
    if (!stores_along_row || range.step != 1 || !is_entry_value(range.start) ||
        !is_entry_value(range.end))
      return 0;
    has_sweep = true;
    const auto add = [&](int64_t bytes, const Expr &e) {
      return bytes + tile_bytes(steps, bytes_of(e->type));
    };
    while (steps > gpu::least_tile_steps &&
           std::accumulate(loads.begin(), loads.end(), int64_t{0}, add) > gpu::most_sweep_bytes)
      steps /= 2;
  }
  return has_sweep ? steps : 0;
}

void lower_sweeps_in_tiles(KernelBuilder &builder) { TileSweeper(builder).run(); }

}  // namespace sluice
