#include "passes/cpu/lower_row.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "passes/analysis/simplify.h"
#include "passes/cpu/bindings.h"
#include "passes/cpu/kept_terms.h"
#include "passes/cpu/lane_tables.h"
#include "passes/cpu/parity.h"
#include "passes/cpu/planner.h"
#include "passes/cpu/register_blocks.h"
#include "passes/lower/interior.h"
#include "passes/lower/row_pointers.h"
#include "passes/plan/cost_model.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

constexpr double most_work_per_look_up = 16;

/// The column past the last that a step computes in a strip that ends at `right`.
Expr column_end(const KernelBuilder &builder, const StepAxis &column, const Expr &right) {
  Expr end = to_exact_expr(zoomed_along(column, right) + column.hi);
  const Expr extent = builder.extent_along(column);
  if (column.zoom == 0 && linearize(column.end) == linearize(extent) + column.hi) return end;
  // The last strip may end between two points of a coarser stage.
  return make(Op::Select, {make(Op::Lt, {right, extent}), end, column.end});
}

class RowLowerer {
 public:
  /// With a `bottom`, it takes all rows down to that.
  RowLowerer(KernelBuilder &builder, const Step &step, const StripEnd &strip, Block &block,
             const std::vector<Var> &counters)
      : builder_(builder),
        step_(step),
        column_(*step.axis(Role::Column)),
        block_(block),
        pointers_(builder, step, invariants_, block),
        start_(to_exact_expr(zoomed_along(column_, builder.tile_start(Role::Column)) + column_.lo)),
        end_(column_end(builder, column_, strip.right)),
        bottom_(strip.bottom) {
    for (const Var &counter : counters) invariants_.add(counter);
    if (builder.group().rounds_span_tile) invariants_.add(builder.tile_start(Role::Row)->vars[0]);
    for (const StepAxis &axis : step.axes) {
      if (axis.role != Role::Column && axis.role != Role::Fixed &&
          (axis.role != Role::Row || !bottom_))
        invariants_.add(axis.var);
    }
    if (end_->op == Op::Select) end_ = declare(block, make_var("end", Type::I32), end_);
  }

  void run(Expr value) {
    if (builder_.target().is_plain_c() && !builder_.group().update)
      value = without_repeated_lets(value);
    Block hoisted;
    const Expr totals = invariants_.take_lets(value);
    flatten(program(), totals, hoisted, builder_.lower_reduction);
    rewrite_expressions(hoisted, [&](const Expr &e) { return pointers_.locate(e, true); });
    Interior interior = find_interior(program(), value, column_.var, start_, end_, invariants_);
    const bool has_border = interior.start != nullptr;
    const Expr width = width_for(interior.value);
    if (!has_border && !width && builder_.group().spans_rows) {
      if (const std::optional<KeptTerm> kept = find_kept_term(builder_, totals, value))
        return run_keeping(*kept, std::move(hoisted), value);
    }
    llvm::append_range(block_, hoisted);
    if (!has_border && (!width || has_whole_cells()))
      return llvm::append_range(block_, fast_loop(value, pointers_, start_, end_));

    if (!has_border) interior = {value, start_, end_};
    declare_interior(interior, width);
    if (interior.depends_on_row) {
      If has_interior{make(Op::Lt, {first_, last_})};
      RowPointers inner_pointers(builder_, step_, invariants_, has_interior.then);
      llvm::append_range(has_interior.then,
                         fast_loop(interior.value, inner_pointers, first_, last_));
      block_.emplace_back(std::move(has_interior));
    } else {
      llvm::append_range(block_, fast_loop(interior.value, pointers_, first_, last_));
    }
    add_edges(value, has_border);
  }

  /// The lowerer's own step stands for them all.
  void run_jointly(const JointSteps &steps) {
    joint_ = steps;
    Exprs values;
    for (const Step *step : steps)
      values.push_back(without_repeated_lets(at_point_of(step_, *step, step->value)));
    run(tuple(std::move(values)));
  }

 private:
  [[nodiscard]] const Program &program() const { return builder_.program(); }

  void run_keeping(const KeptTerm &kept, Block totals, const Expr &value) {
    const Expr capacity = builder_.named_constant("kept_columns", most_kept_columns);
    const Var row = make_var(kept.term->name + "_row", kept.term->type, kept.term->range);
    block_.emplace_back(
        Remark{{}, fmt::format("Keep {} for its second use, if the row fits.", kept.term->name)});
    block_.emplace_back(
        Declare{{.var = row, .dimensions = {capacity}, .is_writable = true, .is_aligned = true}});
    const Expr fits = declare(block_, make_var("row_fits", Type::Bool),
                              make(Op::Le, {builder_.extent_along(column_), capacity}));
    store_terms(kept, row, fits, totals);
    llvm::append_range(block_, totals);
    const Expr reading = with_kept_term(kept, element(row, {value_of(column_.var)}), value);
    If choice{fits, fast_loop(reading, pointers_, start_, end_),
              fast_loop(value, pointers_, start_, end_)};
    block_.emplace_back(std::move(choice));
    builder_.kernel().description +=
        fmt::format(" It keeps a row of {} in {} bytes.", kept.term->name,
                    most_kept_columns * bytes_of(row->type));
  }

  [[nodiscard]] bool is_vectorized() const {
    const Group &group = builder_.group();
    if (!builder_.target().is_plain_c() || !group.update || &step_ != &group.output())
      return builder_.target().is_plain_c();
    return program()[*group.update].is_recurrence ? steps_in_vectors(step_) : !scatters();
  }

  [[nodiscard]] bool scatters() const {
    return contains(step_.value, [](const Expr &e) { return e->op == Op::Scatter; });
  }

  [[nodiscard]] bool takes_blocks(const Expr &value) const {
    return is_vectorized() && blocked_reduction(step_, value);
  }

  [[nodiscard]] bool suits_parity(const Expr &value) const {
    return is_vectorized() && !contains(value, [](const Expr &e) { return e->op == Op::Reduce; });
  }

  /// How many columns the fast loop takes at once; null for one.
  Expr width_for(const Expr &value) {
    if (takes_blocks(value)) return block_columns(builder_, step_);
    if (suits_parity(value))
      cell_ = halves(value, column_.var) ? 2 : cell_width(value, column_.var);
    return cell_ > 1 ? integer(cell_) : nullptr;
  }

  [[nodiscard]] bool has_whole_cells() const {
    const auto is_whole = [&](Int128 count) { return count % cell_ == 0; };
    const Linear end = linearize(column_.end);
    return cell_ > 1 && column_.zoom == 0 && is_whole(builder_.group().tile_width) &&
           is_whole(column_.lo) && is_whole(column_.hi) && is_whole(end.constant) &&
           std::ranges::all_of(end.terms, is_whole, &Linear::Term::factor);
  }

  void declare_interior(const Interior &interior, const Expr &width) {
    Expr start = interior.start;
    Expr end = interior.end;
    if (cell_ > 1) {
      // A limit may have saturated, so the start is brought within the row before it is rounded up.
      start = make(Op::BitAnd, {plus(make(Op::Min, {start, end_}), cell_ - 1), integer(-cell_)});
      end = make(Op::BitAnd, {end, integer(-cell_)});
    }
    first_ = declare(block_, make_var("inner_left", Type::I32), start);
    if (width && cell_ == 1) {
      const Expr length = make_exact(Op::Sub, {make(Op::Max, {end, first_}), first_});
      const Expr count = declare(block_, count_variable("inner_width"), length);
      end = make_exact(Op::Add,
                       {first_, make_exact(Op::Mul, {make(Op::Div, {count, width}), width})});
    }
    last_ = declare(block_, make_var("inner_right", Type::I32), end);
  }

  void add_edges(const Expr &value, bool has_border) {
    const auto skip = [&](const Expr &column) {
      return intrinsic("skip", Type::I32, {column, first_, last_});
    };
    For edges{column_.var, skip(start_), end_, skip(plus(value_of(column_.var), 1)),
              point(value, pointers_)};
    if (scatters()) edges.hint = For::Hint::InOrder;
    block_.emplace_back(Remark{{},
                               has_border ? "The columns on either side, where the border applies."
                                          : "The columns that are left over."});
    block_.emplace_back(in_rows(std::move(edges)));
  }

  [[nodiscard]] Statement in_rows(Statement loop) const {
    if (!bottom_) return loop;
    return counted_loop(step_.axis(Role::Row)->var, builder_.tile_start(Role::Row), bottom_,
                        {std::move(loop)});
  }

  Block joint_point(const Expr &values, RowPointers &pointers) {
    Block block;
    for (const auto &[i, value] : llvm::enumerate(values->args)) {
      const Step &step = *joint_[i];
      const Rewriter locate = [&](const Expr &e) {
        return pointers.locate(at_point_of(step_, step, e));
      };
      llvm::append_range(
          block, builder_.compute_point(step, with_early_reads(program(), step_, value), locate));
    }
    return block;
  }

  Block point(const Expr &value, RowPointers &pointers) {
    if (!joint_.empty()) return joint_point(value, pointers);
    const Rewriter locate = [&](const Expr &e) { return pointers.locate(e); };
    const StepAxis *channel = step_.axis(Role::Fixed);
    return channel != nullptr && invariants_.include(value_of(channel->var))
               ? builder_.compute_element(step_, value, locate)
               : builder_.compute_point(step_, value, locate);
  }

  Block fast_point(const Expr &value, RowPointers &pointers) {
    const bool reads_early = is_vectorized() && !builder_.group().update && joint_.empty();
    return point(reads_early ? with_early_reads(program(), step_, value) : value, pointers);
  }

  Block fast_loop(const Expr &value, RowPointers &pointers, const Expr &start, const Expr &end) {
    if (takes_blocks(value))
      return lower_blocks(
          builder_, step_, value, [&](const Expr &e) { return pointers.locate(e); }, start, end,
          bottom_);
    const StepAxis *row = step_.axis(Role::Row);
    if (row == nullptr || bottom_ || !suits_parity(value) || !chooses_by_parity(value, row->var))
      return {in_rows(column_loop(value, pointers, start, end))};
    const auto loop_for = [&](int parity) {
      return column_loop(with_parity(program(), value, row->var, nullptr, parity), pointers, start,
                         end);
    };
    const Expr is_even =
        make(Op::Eq, {make(Op::Mod, {value_of(row->var), integer(2)}), integer(0)});
    return {If{is_even, {loop_for(0)}, {loop_for(1)}}};
  }

  Statement column_loop(const Expr &value, RowPointers &pointers, const Expr &start,
                        const Expr &end) {
    if (cell_ > 2) return cell_loop(value, pointers, start, end);
    For loop = cell_ == 2 ? pair_loop(value, pointers, start, end)
                          : counted_loop(column_.var, start, end, fast_point(value, pointers));
    loop.hint = hint_for(value);
    return loop;
  }

  [[nodiscard]] For::Hint hint_for(const Expr &value) const {
    if (scatters()) return For::Hint::InOrder;
    if (!is_vectorized()) return For::Hint::None;
    const int look_ups = count_look_ups(step_);
    if (look_ups == 0) return For::Hint::Vectorize;
    // Beside much other work, gathers may pay, which only the C compiler can tell.
    return work_of(program(), value) <= look_ups * most_work_per_look_up ? For::Hint::LooksUp
                                                                         : For::Hint::None;
  }

  For pair_loop(const Expr &value, RowPointers &pointers, const Expr &start, const Expr &end) {
    const Range &columns = column_.var->range;
    const Var pair =
        make_var("pair", Type::I32, {std::floor(columns.lo / 2), std::floor(columns.hi / 2)});
    Block body;
    for (const int parity : {0, 1}) {
      const Expr named = with_renamed_lets(value, parity == 0 ? "_even" : "_odd");
      Block one =
          fast_point(with_parity(program(), named, column_.var, value_of(pair), parity), pointers);
      const Expr column = to_exact_expr(Linear::of(value_of(pair)) * 2 + parity);
      rewrite_expressions(one, [&](const Expr &e) {
        return simplify(program(), substitute(e, {column_.var}, {column}));
      });
      llvm::append_range(body, one);
    }
    const auto half = [](const Expr &e) { return make(Op::Div, {e, integer(2)}); };
    return counted_loop(pair, half(start), half(end), std::move(body));
  }

  Statement cell_loop(const Expr &value, RowPointers &pointers, const Expr &start,
                      const Expr &end) {
    const Range &columns = column_.var->range;
    const auto width = static_cast<long double>(cell_);
    const Var cell = make_var(column_.var->name + "_cell", Type::I32,
                              {std::floor(columns.lo / width), std::floor(columns.hi / width)});
    const Var lane = make_counter("lane", 0, cell_ - 1);
    For lanes = counted_loop(lane, integer(0), integer(cell_), {});
    declare(lanes.body, column_.var,
            to_exact_expr(Linear::of(value_of(cell)) * cell_ + Linear::of(value_of(lane))));
    If tabled{make(Op::Lt, {start, end})};
    Expr own = in_cell(value, column_.var, cell_, cell, lane);
    // An update may change what it reads.
    if (!builder_.group().update)
      own = with_lane_tables(program(), own, lane, invariants_, pointers, tabled.then);
    llvm::append_range(lanes.body, fast_point(own, pointers));
    lanes.hint = hint_for(value);
    const auto cell_of = [&](const Expr &e) { return make(Op::Div, {e, integer(cell_)}); };
    For cells = counted_loop(cell, cell_of(start), cell_of(end), {std::move(lanes)});
    if (tabled.then.empty()) return cells;
    tabled.then.emplace_back(std::move(cells));
    return tabled;
  }

  KernelBuilder &builder_;
  const Step &step_;
  const StepAxis &column_;
  Block &block_;
  Invariants invariants_;
  RowPointers pointers_;
  Expr start_;
  Expr end_;
  Expr bottom_;
  JointSteps joint_;
  /// The columns of the fast loop.
  Expr first_;
  Expr last_;
  /// How many neighbouring columns share a quotient, and so go together.
  int64_t cell_ = 1;
};

}  // namespace

void lower_row(KernelBuilder &builder, const Step &step, const Expr &value, const StripEnd &strip,
               Block &block, const std::vector<Var> &counters) {
  if (!builder.target().is_plain_c() || !has_separate_channels(builder.group(), step))
    return RowLowerer(builder, step, {nullptr, strip.right}, block, counters).run(value);
  const StepAxis &channel = *step.axis(Role::Fixed);
  For channels = counted_loop(channel.var, integer(channel.lo), integer(channel.hi + 1), {});
  RowLowerer(builder, step, {nullptr, strip.right}, channels.body, {channel.var}).run(value);
  block.emplace_back(std::move(channels));
}

void lower_joint_row(KernelBuilder &builder, const JointSteps &steps, const StripEnd &strip,
                     Block &block) {
  Step all = *steps[0];
  for (const Step *step : llvm::drop_begin(steps)) all.arrays.push_back(step->arrays[0]);
  RowLowerer(builder, all, {nullptr, strip.right}, block, {}).run_jointly(steps);
}

void lower_rows_in_blocks(KernelBuilder &builder, const StripEnd &strip, Block &block) {
  const Step &step = builder.group().output();
  RowLowerer(builder, step, strip, block, {}).run(step.value);
}

}  // namespace sluice::cpu
