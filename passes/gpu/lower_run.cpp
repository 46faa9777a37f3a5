// A tile is filled whole, with values in range even where the stage has none. A step that only
// does arithmetic on its windows can therefore compute every point of a run with no test.
#include "passes/gpu/lower_run.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "ir/value_ranges.h"
#include "passes/gpu/pair_halves.h"
#include "passes/gpu/run_grid.h"
#include "passes/gpu/runs.h"
#include "passes/lower/flatten.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;

/// The reads of one row of a staged tile.
struct Window {
  /// One of them, with its column set to 0.
  Expr row;
  int zoom = 0;
  int64_t least = INT64_MAX;
  int64_t most = INT64_MIN;
  Var registers;
  /// The subscripts of `registers` before the column.
  Exprs channels;
};

/// A run of memory, with its channel set to 0, and the registers that hold it.
struct LoadedRun {
  Expr key;
  Var registers;
  /// The subscripts before the column.
  Exprs row;
};

Expr with_channel(const Expr &value, const Expr &channel) {
  return rewrite(value, [&](const Expr &e) {
    if (e->op != Op::Load) return e;
    Exprs indices = e->args;
    indices.back() = channel;
    return with_args(e, std::move(indices));
  });
}

class RunLowerer {
 public:
  RunLowerer(const ThreadPoint &point, const Var &first)
      : point_(point),
        builder_(point.builder),
        program_(builder_.program()),
        group_(builder_.group()),
        step_(point.step),
        column_(*step_.axis(Role::Column)),
        first_(value_of(first)),
        is_staged_(group_.is_staged(step_)) {
    if (point.slot)
      point_.slot = to_exact_expr(linearize(point.slot) * step_.run() + Linear::of(value_of(i_)));
  }

  LoweredRun run(const Expr &value) {
    replace(value, {[&](const MemoryRun &run) {
                      add_unique(wanted_, key_of(run));
                      return run.value;
                    },
                    [&](const Expr &e, const Offset &offset) { return widen_window(e, offset); }});
    load_windows();
    Expr rest = replace(
        value, {[&](const MemoryRun &run) { return load(run); },
                [&](const Expr &e, const Offset &offset) { return from_window(e, offset); }});
    if (!is_staged_ && !group_.is_update) rest = load_common_elements(rest);
    Block stores;
    declare_results(stores);
    const Rewriter locate = [&](const Expr &root) {
      return point_.locate(rewrite(root, [&](const Expr &e) { return as_result(e); }));
    };
    Block each;
    const Expr guard = needs_test(rest) ? is_needed() : nullptr;
    add_if(each, guard, builder_.compute_point(step_, rest, locate),
           is_staged_ && !step_.initial
               ? builder_.compute_point(step_, filler_for(program_[step_.arrays[0]]), locate)
               : Block());
    if (guard) each.insert(each.begin(), Declare{{column_.var}, plus_lane()});
    Block pairs = builder_.target().id == Target::Id::Cuda && !guard
                      ? pair_halves(each, body(), step_.run())
                      : Block();
    if (!each.empty()) body().emplace_back(unrolled_loop(i_, std::move(each)));
    llvm::append_range(body(), pairs);
    llvm::append_range(body(), stores);
    return std::move(lowered_);
  }

 private:
  Block &body() { return lowered_.body; }

  Expr replace(const Expr &value, const RunReplacer &replacer) {
    return replace_runs(program_, builder_.plan(), group_, step_, value, replacer);
  }

  [[nodiscard]] Expr plus_lane() const { return make_exact(Op::Add, {first_, value_of(i_)}); }

  Var declare_registers(const std::string &name, const Var &like, Exprs dimensions) {
    Var var = renamed(like, name);
    body().emplace_back(
        Declare{{.var = var, .dimensions = std::move(dimensions), .is_writable = true}});
    return var;
  }

  /// Conditions for the columns from `least` to `most` of this row to be needed.
  [[nodiscard]] std::vector<Linear> needed(const Linear &least, const Linear &most) const {
    std::vector<Linear> conditions;
    for (const StepAxis *axis : point_.shared_axes()) {
      const Linear index = Linear::of(value_of(axis->var));
      if (is_staged_ && axis != &column_)
        llvm::append_range(conditions, point_.needed(*axis, index, index));
    }
    llvm::append_range(conditions, point_.needed(column_, least, most));
    return conditions;
  }

  [[nodiscard]] Expr is_needed() const {
    const Linear index = Linear::of(value_of(column_.var));
    return all_nonnegative(needed(index, index));
  }

  /// Whether computing a point that is not needed could do harm.
  [[nodiscard]] bool needs_test(const Expr &value) const {
    if (group_.is_update && !is_staged_) {
      if (contains(value, [](const Expr &e) { return e->op == Op::Scatter; })) return true;
    }
    if (has_zeros_out_of_range_ || !step_.totals.empty()) return true;
    Ranges ranges(program_);
    const auto is_safe = [&](const Expr &access) {
      const Exprs &shape = program_[access->array].shape;
      return llvm::all_of(llvm::zip(access->args, shape), [&](const auto &axis) {
        const auto &[index, extent] = axis;
        return ranges.of(index).within(Range::between(0, as_integer(extent).value_or(0) - 1));
      });
    };
    const std::function<bool(const Expr &)> may_harm = [&](const Expr &e) {
      if (e->op == Op::Store) return may_harm(e->args.back());
      if (e->op == Op::Read) {
        const Step &staged = *group_.staging(e->array);
        if (std::ranges::any_of(staged.axes, &StepAxis::is_tiled)) return false;
        if (!llvm::all_of(llvm::zip(staged.axes, e->args), [&](const auto &axis) {
              const auto &[own, index] = axis;
              return own.role != Role::Fixed ||
                     ranges.of(index).within(Range::between(own.lo, own.hi));
            }))
          return true;
      }
      if (e->op == Op::Variable) {
        const auto axis = std::ranges::find(step_.axes, e->vars[0], &StepAxis::var);
        return axis != step_.axes.end() &&
               (axis->role == Role::Column || (axis->is_tiled() && is_staged_));
      }
      const auto is_fixed_for_run = [&] { return row_invariants().include(e); };
      return e->op == Op::Extern || e->op == Op::Procedure || (e->op == Op::Reduce && e->guards) ||
             (e->op == Op::Load && !is_safe(e) && (is_staged_ || !is_fixed_for_run())) ||
             (e->op == Op::Call && !program_.c_code.headers.empty()) ||
             std::ranges::any_of(e->args, may_harm);
    };
    return may_harm(value);
  }

  [[nodiscard]] Invariants row_invariants() const {
    Invariants invariants;
    for (const StepAxis &axis : step_.axes) {
      if (axis.role != Role::Column) invariants.add(axis.var);
    }
    return invariants;
  }

  // Windows of staged tiles.

  [[nodiscard]] const Step &staged(const Expr &e) const { return *group_.staging(e->array); }

  Window &window_of(const Expr &e, const Offset &offset) {
    Exprs indices = e->args;
    indices[static_cast<size_t>(staged(e).axis(Role::Column) - staged(e).axes.data())] = integer(0);
    const Expr row = with_args(e, std::move(indices));
    const auto found = std::ranges::find_if(
        windows_, [&](const Window &window) { return equal(window.row, row); });
    return found != windows_.end() ? *found : windows_.emplace_back(Window{row, offset.zoom});
  }

  Expr widen_window(const Expr &e, const Offset &offset) {
    Window &window = window_of(e, offset);
    window.least = std::min(window.least, offset.least_at(step_.origin) - staged(e).origin);
    window.most =
        std::max(window.most, offset.most_at(step_.origin + step_.run() - 1) - staged(e).origin);
    return e;
  }

  /// A thread's own array has a dimension for each of the step's channels that `e` uses.
  [[nodiscard]] std::pair<Exprs, Exprs> channel_dimensions(const Expr &e) const {
    std::pair<Exprs, Exprs> found;
    for (const StepAxis &axis : step_.axes) {
      if (axis.role != Role::Fixed || !uses(e, axis.var)) continue;
      found.first.push_back(integer(axis.halo() + 1));
      found.second.push_back(plus(value_of(axis.var), -axis.lo));
    }
    return found;
  }

  [[nodiscard]] Expr tile_address(const Expr &row, const Expr &column) const {
    const auto place = [&](const StepAxis &axis, const Expr &index) {
      return axis.role == Role::Column ? column : point_.subscript(staged(row), axis, index);
    };
    return address(builder_.staging_of(row->array).var,
                   builder_.staged_subscripts(row->array, row->args, place));
  }

  static Exprs with_last(Exprs list, const Expr &last) {
    list.push_back(last);
    return list;
  }

  [[nodiscard]] int64_t piece_for(const Window &window) const {
    return piece_of(step_.run(), {.zoom = window.zoom},
                    builder_.staging_of(window.row->array).var->type);
  }

  /// The read that is `distance` rows below that of the window, or null if its tile has no rows.
  [[nodiscard]] Expr row_below(const Window &window, const Linear &distance) const {
    const Step &tile = staged(window.row);
    const StepAxis *rows = tile.axis(Role::Row);
    if (rows == nullptr) return nullptr;
    Exprs indices = window.row->args;
    Expr &index = indices[tile.position_of(*rows)];
    index = to_exact_expr(linearize(index) + distance);
    return with_args(window.row, std::move(indices));
  }

  /// The window of the same columns, that many rows below, or null.
  Window *window_below(const Window &window, int64_t distance) {
    const Expr row = row_below(window, Linear::of(distance));
    const auto found = std::ranges::find_if(windows_, [&](const Window &other) {
      return row && other.row->array == row->array && other.zoom == window.zoom &&
             other.least == window.least && other.most == window.most &&
             equal(row_below(other, Linear()), row);
    });
    return found == windows_.end() || found->registers ? nullptr : &*found;
  }

  /// Those of consecutive rows are one array, which a loop fills.
  void load_windows() {
    for (Window &window : windows_) {
      const int64_t piece = piece_for(window);
      window.least = llvm::divideFloorSigned(window.least, piece) * piece;
      window.most = llvm::divideCeilSigned(window.most + 1, piece) * piece - 1;
    }
    for (Window &window : windows_) {
      if (window.registers) continue;
      std::vector<Window *> rows{&window};
      while (Window *above = window_below(*rows.front(), -1)) rows.insert(rows.begin(), above);
      while (Window *below = window_below(*rows.back(), 1)) rows.push_back(below);
      load(rows);
    }
  }

  [[nodiscard]] std::string name_for(const std::vector<Window *> &rows) const {
    const Expr &row = rows[0]->row;
    const Step &tile = staged(row);
    const auto others = std::ranges::count_if(
        windows_, [&](const Window &each) { return each.row->array == row->array; });
    if (others == std::ssize(rows)) return program_[row->array].name + "_window";
    Exprs named = row->args;
    if (rows.size() > 1) {
      // Of several rows, only the side that they are on counts.
      const size_t place = tile.position_of(*tile.axis(Role::Row));
      const Linear top = linearize(named[place]);
      const int side = top.constant > 0 ? 1 : top.constant + std::ssize(rows) <= 0 ? -1 : 0;
      named[place] = to_exact_expr(top - top.constant + side);
    }
    // With one slice at a time, which it is goes without saying.
    if (const StepAxis *slices = group_.marched_axis(tile);
        slices != nullptr && slices->role == Role::Plane && tile.ring == 1)
      named[tile.position_of(*slices)] = value_of(slices->var);
    named.erase(named.begin() + static_cast<ptrdiff_t>(tile.position_of(*tile.axis(Role::Column))));
    return program_[row->array].name + position_suffix(step_, named) + "_window";
  }

  void load(const std::vector<Window *> &rows) {
    const Window &top = *rows[0];
    const int64_t length = top.most + 1 - top.least;
    auto [dimensions, subscripts] = channel_dimensions(top.row);
    const Exprs channels = subscripts;
    const Var counter = make_counter(builder_.own_name("j", "window_row"), 0, std::ssize(rows) - 1);
    if (rows.size() > 1) {
      dimensions.push_back(integer(std::ssize(rows)));
      subscripts.push_back(value_of(counter));
    }
    const Var registers = declare_registers(name_for(rows), builder_.staging_of(top.row->array).var,
                                            with_last(dimensions, integer(length)));
    for (const auto &[j, window] : llvm::enumerate(rows)) {
      window->registers = registers;
      window->channels = rows.size() > 1 ? with_last(channels, integer(j)) : channels;
    }
    const Expr own = point_.places.at(column_.along);
    const Linear start = top.zoom < 0 ? Linear::of(make(Op::Div, {own, integer(1 << -top.zoom)}))
                                      : linearize(own) * (1 << top.zoom);
    const Expr row = rows.size() > 1 ? row_below(top, Linear::of(value_of(counter))) : top.row;
    Block moves{Move{.registers = address(registers, with_last(subscripts, integer(0))),
                     .memory = tile_address(row, to_exact_expr(start + top.least)),
                     .space = Space::Shared,
                     .length = length,
                     .piece = piece_for(top)}};
    if (rows.size() > 1) moves = {unrolled_loop(counter, std::move(moves))};
    llvm::append_range(body(), point_.over_channels(top.row, std::move(moves)));
  }

  Expr from_window(const Expr &e, const Offset &offset) {
    const Window &window = window_of(e, offset);
    const int64_t skipped = staged(e).origin + window.least;
    const Linear lane = Linear::of(value_of(i_)) + step_.origin;
    const int64_t divisor = int64_t{1} << std::max(-offset.zoom, 0);
    const Expr index =
        offset.zoom < 0
            ? make(Op::Div,
                   {to_exact_expr(lane + offset.lo - Int128{skipped} * divisor), integer(divisor)})
            : to_exact_expr(lane * (1 << offset.zoom) + offset.lo - skipped);
    return cast(e->type, element(window.registers, with_last(window.channels, index)));
  }

  // Runs in memory.

  [[nodiscard]] Move move_for(const MemoryRun &run, const Var &registers,
                              const Exprs &row = {}) const {
    Exprs indices = run.load->args;
    indices[run.axis] =
        to_exact_expr(linearize(substitute(indices[run.axis], {column_.var}, {first_})));
    if (run.channels > 1) indices.back() = integer(0);
    const Expr start = builder_.element_in_memory(run.load->array, indices);
    Move move{.registers = address(registers, with_last(row, integer(0))),
              .memory = address(start->vars[0], start->args),
              .length = step_.run() * run.channels,
              .channels = run.channels};
    move.piece = std::min(move.length & -move.length, gpu_vector_bytes / bytes_of(registers->type));
    if (run.channels > 1) move.pixel_stride = builder_.stride_of(run.load->array, run.axis);
    return move;
  }

  [[nodiscard]] Expr columns_left() const {
    return to_exact_expr(linearize(column_.end) - Linear::of(first_));
  }

  [[nodiscard]] Expr in_registers(const MemoryRun &run, const Var &registers, const Expr &channel,
                                  const Exprs &row = {}) const {
    const Linear index = Linear::of(value_of(i_)) * run.channels;
    return element(
        registers,
        with_last(row, to_exact_expr(run.channels > 1 ? index + linearize(channel) : index)));
  }

  static Expr key_of(const MemoryRun &run) {
    return run.channels > 1 ? with_channel(run.value, integer(0)) : run.value;
  }

  Expr load(const MemoryRun &run) {
    const Expr key = key_of(run);
    const auto find = [&] {
      return std::ranges::find_if(loaded_,
                                  [&](const LoadedRun &each) { return equal(each.key, key); });
    };
    if (find() == loaded_.end()) start_load(run);
    return cast(run.value->type,
                in_registers(run, find()->registers, run.load->args.back(), find()->row));
  }

  /// Also loads the other runs of its window, if it is in one.
  void start_load(const MemoryRun &run) {
    const std::string &array = program_[run.load->array].name;
    const Var &memory = builder_.memory_of(run.load->array);
    const Expr length = integer(Int128{step_.run()} * run.channels);
    const std::optional<RunGrid> grid = grid_of_runs(builder_, step_, wanted_, key_of(run));
    if (!grid) {
      const Exprs point(run.load->args.begin(),
                        run.load->args.begin() + static_cast<ptrdiff_t>(run.axis) + 1);
      const Var registers =
          declare_registers(array + position_suffix(step_, point) + "_run", memory, {length});
      loaded_.push_back({key_of(run), registers});
      return llvm::append_range(body(), moves_for(run, registers, {}));
    }
    Exprs dimensions;
    for (const Var &counter : grid->counters)
      dimensions.push_back(integer(static_cast<int64_t>(counter->range.hi) + 1));
    const Var registers = declare_registers(array + "_runs", memory, with_last(dimensions, length));
    for (const auto &[key, row] : grid->members) loaded_.push_back({key, registers, row});
    Block moves = moves_for(grid->run, registers, values_of(grid->counters));
    for (const Var &counter : llvm::reverse(grid->counters))
      moves = {unrolled_loop(counter, std::move(moves))};
    llvm::append_range(body(), moves);
  }

  Block moves_for(const MemoryRun &run, const Var &registers, const Exprs &row) {
    const Array &array = program_[run.load->array];
    Move move = move_for(run, registers, row);
    if (!is_staged_ && run.tests.empty()) {
      move.count = columns_left();
      has_zeros_out_of_range_ = has_zeros_out_of_range_ || array.range.lo > 0 || array.range.hi < 0;
      return {move};
    }
    const Var channel = make_counter("channel", 0, run.channels - 1);
    const Expr value = run.channels > 1 ? with_channel(run.value, value_of(channel)) : run.value;
    const Expr chosen = make({.op = Op::Select,
                              .type = value->type,
                              .args = {is_needed(), point_.locate(value), filler_for(array)},
                              .guards = true});
    Block each{Assign{in_registers(run, registers, value_of(channel), row),
                      cast(registers->type, chosen)}};
    if (run.channels > 1) each = {unrolled_loop(channel, std::move(each))};
    each.insert(each.begin(), Declare{{column_.var}, plus_lane()});
    return {If{is_inside(run, row), {move}, {unrolled_loop(i_, std::move(each))}}};
  }

  /// An element that every point of the run reads is loaded once, before them all.
  Expr load_common_elements(const Expr &e) {
    const auto is_common = [&](const Expr &index) { return is_same_for_run(step_, index); };
    if (e->op == Op::Load && !std::ranges::all_of(e->args, is_entry_value) &&
        std::ranges::all_of(e->args, is_common)) {
      auto known =
          std::ranges::find_if(common_, [&](const auto &each) { return equal(each.first, e); });
      if (known == common_.end()) {
        const Array &array = program_[e->array];
        const std::string name = array.name + position_suffix(step_, e->args) + "_element";
        known = common_.insert(known, {e, Ranges(program_).variable_for(name, e, e->array)});
        body().emplace_back(Declare{{known->second}, point_.locate(e)});
      }
      return value_of(known->second);
    }
    if (e->op == Op::Reduce) return e;
    Exprs args = e->args;
    for (size_t i = 0; i < args.size() && (i == 0 || !e->guards); i++)
      args[i] = load_common_elements(args[i]);
    return with_args(e, std::move(args));
  }

  /// Whether all of the run is needed, and no border applies to it. It may use `counters`.
  Expr is_inside(const MemoryRun &run, const Exprs &counters) {
    const Linear first = Linear::of(first_);
    std::vector<Linear> conditions = needed(first, first + step_.run() - 1);
    for (const Expr &test : run.tests) {
      const Linear index = linearize(substitute(test->args[0], {column_.var}, {first_}));
      const bool never_starts_outside = std::ranges::any_of(step_.axes, [&](const StepAxis &axis) {
        const Linear offset =
            index - Linear::of(axis.role == Role::Column ? first_ : value_of(axis.var));
        return axis.is_tiled() && offset.is_constant() &&
               offset.constant + origin_of(step_, axis) >= 0;
      });
      if (!never_starts_outside) conditions.push_back(index);
      conditions.push_back(linearize(test->args[1]) - 1 - index -
                           index.factor_of(first_) * (step_.run() - 1));
    }
    Expr test = all_nonnegative(conditions);
    if (run.tests.empty() || !is_staged_) return test;
    if (!lowered_.is_interior)
      lowered_.is_interior = make_var(program_[step_.arrays[0]].name + "_is_interior", Type::Bool);
    for (Linear condition : conditions) {
      for (const Expr &counter : counters) {
        const Linear part = Linear::of(counter) * condition.factor_of(counter);
        condition = condition - part + static_cast<Int128>(part.range().lo);
      }
      lowered_.inside.push_back(condition);
    }
    return make(Op::Or, {value_of(lowered_.is_interior), test});
  }

  // Results.

  void declare_results(Block &stores) {
    if (is_staged_ && !step_.is_private()) {
      const ArrayId id = step_.arrays[0];
      const Expr own = read(id, program_[id].type, point_of(step_));
      const auto [dimensions, channels] = channel_dimensions(own);
      const Var registers = declare_registers(
          program_[id].name + (step_.is_copy() ? "_copy" : "_run"), builder_.staging_of(id).var,
          with_last(dimensions, integer(step_.run())));
      results_.emplace_back(own, element(registers, with_last(channels, value_of(i_))));
      stores = point_.over_channels(
          own, {Move{.registers = address(registers, with_last(channels, integer(0))),
                     .memory = tile_address(own, point_.places.at(column_.along)),
                     .space = Space::Shared,
                     .is_store = true,
                     .length = step_.run(),
                     .piece = step_.run()}});
    }
    if (&step_ != &group_.output()) return;
    for (const Expr &target : stored_elements(program_, group_)) {
      const MemoryRun run = memory_run(program_, step_, target).value_or(MemoryRun());
      const std::string &name = program_[target->array].name;
      const bool is_also_read = std::ranges::any_of(
          loaded_, [&](const LoadedRun &each) { return each.registers->name == name + "_run"; });
      const Var registers = declare_registers((is_also_read ? "new_" : "") + name + "_run",
                                              builder_.memory_of(target->array),
                                              {integer(Int128{step_.run()} * run.channels)});
      results_.emplace_back(target, in_registers(run, registers, target->args.back()));
      Move move = move_for(run, registers);
      move.is_store = true;
      move.count = columns_left();
      stores.emplace_back(move);
    }
  }

  [[nodiscard]] Expr as_result(const Expr &e) const {
    for (const auto &[target, place] : results_) {
      if (e->op == target->op && e->array == target->array) return cast(e->type, place);
    }
    return e;
  }

  ThreadPoint point_;
  KernelBuilder &builder_;
  const Program &program_;
  const Group &group_;
  const Step &step_;
  const StepAxis &column_;
  Expr first_;
  bool is_staged_;
  Var i_ = make_counter(builder_.own_letter("slot"), 0, step_.run() - 1);
  std::vector<Window> windows_;
  Exprs wanted_;
  std::vector<LoadedRun> loaded_;
  std::vector<std::pair<Expr, Var>> common_;
  /// Each access that stores a result, and the register that takes it instead.
  std::vector<std::pair<Expr, Expr>> results_;
  bool has_zeros_out_of_range_ = false;
  LoweredRun lowered_;
};

/// A copy that converts nothing can store the very registers that it loaded.
void skip_plain_copy(Block &body) {
  const size_t count = body.size();
  const auto *loop = count < 4 ? nullptr : std::get_if<For>(&body[count - 2]);
  const auto *assign = loop == nullptr ? nullptr : std::get_if<Assign>(&loop->body.back());
  auto *store = std::get_if<Move>(&body.back());
  if (assign == nullptr || store == nullptr || loop->body.size() != 1 ||
      assign->value->op != Op::Element || !equal(assign->value->args, assign->target->args) ||
      assign->target->vars != store->registers->vars || !std::holds_alternative<Declare>(body[0]))
    return;
  const Declaration &loaded = std::get<Declare>(body[0]).what;
  if (loaded.var != assign->value->vars[0] || !equal(loaded.dimensions, {integer(store->length)}))
    return;
  store->registers = address(loaded.var, {integer(0)});
  body.erase(body.end() - 2);
}

}  // namespace

LoweredRun lower_run(const ThreadPoint &point, const Expr &value, const Var &first) {
  LoweredRun lowered = RunLowerer(point, first).run(value);
  skip_plain_copy(lowered.body);
  return lowered;
}

}  // namespace sluice
