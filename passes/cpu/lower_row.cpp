#include "passes/cpu/lower_row.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "passes/cpu/bindings.h"
#include "passes/cpu/parity.h"
#include "passes/cpu/register_blocks.h"
#include "passes/cpu/strip_shapes.h"
#include "passes/interior.h"
#include "passes/row_pointers.h"
#include "passes/simplify.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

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
    flatten(program(), invariants_.take_lets(value), hoisted, builder_.lower_reduction);
    rewrite_expressions(hoisted, [&](const Expr &e) { return pointers_.locate(e, true); });
    llvm::append_range(block_, hoisted);
    Interior interior = find_interior(program(), value, column_.var, start_, end_, invariants_);
    const bool has_border = interior.start != nullptr;
    const Expr width = width_for(interior.value);
    if (!has_border && !width) return block_.push_back(fast_loop(value, pointers_, start_, end_));

    if (!has_border) interior = {value, start_, end_};
    declare_interior(interior, width);
    if (interior.depends_on_row) {
      If has_interior{make(Op::Lt, {first_, last_})};
      RowPointers inner_pointers(builder_, step_, invariants_, has_interior.then);
      has_interior.then.push_back(fast_loop(interior.value, inner_pointers, first_, last_));
      block_.emplace_back(std::move(has_interior));
    } else {
      block_.push_back(fast_loop(interior.value, pointers_, first_, last_));
    }
    add_edges(value, has_border);
  }

 private:
  [[nodiscard]] const Program &program() const { return builder_.program(); }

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
    takes_pairs_ = suits_parity(value) &&
                   (halves(value, column_.var) || chooses_by_parity(value, column_.var));
    return takes_pairs_ ? integer(2) : nullptr;
  }

  void declare_interior(const Interior &interior, const Expr &width) {
    Expr start = interior.start;
    Expr end = interior.end;
    if (takes_pairs_) {
      // A limit may have saturated, so the start is brought within the row before it is rounded up.
      start = make(Op::BitAnd, {plus(make(Op::Min, {start, end_}), 1), integer(-2)});
      end = make(Op::BitAnd, {end, integer(-2)});
    }
    first_ = declare(block_, make_var("inner_left", Type::I32), start);
    if (width && !takes_pairs_) {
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

  [[nodiscard]] For in_rows(For loop) const {
    if (!bottom_) return loop;
    return counted_loop(step_.axis(Role::Row)->var, builder_.tile_start(Role::Row), bottom_,
                        {std::move(loop)});
  }

  Block point(const Expr &value, RowPointers &pointers) {
    const Rewriter locate = [&](const Expr &e) { return pointers.locate(e); };
    const StepAxis *channel = step_.axis(Role::Fixed);
    return channel != nullptr && invariants_.include(value_of(channel->var))
               ? builder_.compute_element(step_, value, locate)
               : builder_.compute_point(step_, value, locate);
  }

  Block fast_point(const Expr &value, RowPointers &pointers) {
    const bool reads_early = is_vectorized() && !builder_.group().update;
    return point(reads_early ? with_early_reads(program(), step_, value) : value, pointers);
  }

  Statement fast_loop(const Expr &value, RowPointers &pointers, const Expr &start,
                      const Expr &end) {
    if (takes_blocks(value))
      return lower_blocks(
          builder_, step_, value, [&](const Expr &e) { return pointers.locate(e); }, start, end,
          bottom_);
    const StepAxis *row = step_.axis(Role::Row);
    if (row == nullptr || bottom_ || !suits_parity(value) || !chooses_by_parity(value, row->var))
      return in_rows(column_loop(value, pointers, start, end));
    const auto loop_for = [&](int parity) {
      return column_loop(with_parity(program(), value, row->var, nullptr, parity), pointers, start,
                         end);
    };
    const Expr is_even =
        make(Op::Eq, {make(Op::Mod, {value_of(row->var), integer(2)}), integer(0)});
    return If{is_even, {loop_for(0)}, {loop_for(1)}};
  }

  For column_loop(const Expr &value, RowPointers &pointers, const Expr &start, const Expr &end) {
    For loop = takes_pairs_ ? pair_loop(value, pointers, start, end)
                            : counted_loop(column_.var, start, end, fast_point(value, pointers));
    // Whether gathers pay depends on the processor, which only the C compiler knows.
    if (is_vectorized() && !looks_up(step_)) loop.hint = For::Hint::Vectorize;
    if (scatters()) loop.hint = For::Hint::InOrder;
    return loop;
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

  KernelBuilder &builder_;
  const Step &step_;
  const StepAxis &column_;
  Block &block_;
  Invariants invariants_;
  RowPointers pointers_;
  Expr start_;
  Expr end_;
  Expr bottom_;
  /// The columns of the fast loop.
  Expr first_;
  Expr last_;
  bool takes_pairs_ = false;
};

}  // namespace

void lower_row(KernelBuilder &builder, const Step &step, const Expr &value, const StripEnd &strip,
               Block &block, const std::vector<Var> &counters) {
  if (!builder.target().is_plain_c() || !builder.group().is_staged(step) ||
      !has_separate_channels(step))
    return RowLowerer(builder, step, {nullptr, strip.right}, block, counters).run(value);
  const StepAxis &channel = *step.axis(Role::Fixed);
  For channels = counted_loop(channel.var, integer(channel.lo), integer(channel.hi + 1), {});
  RowLowerer(builder, step, {nullptr, strip.right}, channels.body, {channel.var}).run(value);
  block.emplace_back(std::move(channels));
}

void lower_rows_in_blocks(KernelBuilder &builder, const StripEnd &strip, Block &block) {
  const Step &step = builder.group().output();
  RowLowerer(builder, step, strip, block, {}).run(step.value);
}

}  // namespace sluice::cpu
