#include "passes/cpu/turned_tiles.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/linear.h"
#include "passes/analysis/simplify.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

using Role = StepAxis::Role;

constexpr size_t most_turned_tiles = 4;
/// Wider elements gain nothing.
constexpr int widest_turned_bytes = 4;
/// What sl_transpose takes at once.
constexpr int64_t block_side = 16;

bool suits_turning(const Group &group, const Step &step) {
  const StepAxis *row = step.axis(Role::Row);
  return group.steps.size() == 1 && !group.is_update && !group.spans_rows() && step.has_lanes() &&
         row != nullptr && group.marched_axis(step) == row && step.computed_in.size() == 1 &&
         group.strip_part(row->along) == nullptr &&
         group.strip_part(step.axis(Role::Column)->along) == nullptr &&
         std::min(group.tile_width(), group.tile_height()) >= block_side &&
         group.tile_width() * group.tile_height() <= transposed_rows * transposed_columns;
}

class TileTurner {
 public:
  TileTurner(KernelBuilder &builder, const Step &step, Block &before)
      : builder_(builder),
        step_(step),
        row_(step.axis(Role::Row)->var),
        column_(step.axis(Role::Column)->var),
        before_(before) {}

  Expr run(const Expr &e) {
    if (e->guards || is_reduce(e)) return e;
    for (const auto &[load, copy] : copies_) {
      if (equal(load, e)) return copy;
    }
    if (const Expr copy = e->op == Op::Load ? turned(e) : nullptr)
      return copies_.emplace_back(e, copy).second;
    return map_args(e, [&](const Expr &arg) { return run(arg); });
  }

 private:
  /// How an index moves with `var`, if all else in it is the same over the tile.
  [[nodiscard]] std::optional<Int128> slope_of(const Expr &index, const Var &var) const {
    const Linear sum = linearize(index);
    const auto is_known = [&](const Linear::Term &term) {
      return is_ref(term.atom, var) || is_entry_value(term.atom) ||
             std::ranges::any_of(step_.axes, [&](const StepAxis &axis) {
               return axis.role == Role::Outer && is_ref(term.atom, axis.var);
             });
    };
    if (!std::ranges::all_of(sum.terms, is_known)) return std::nullopt;
    return sum.factor_of(value_of(var));
  }

  /// Elements from one column's read to the next, or null if the load is no transpose.
  [[nodiscard]] Expr step_across(const Expr &load) const {
    Exprs steps;
    for (const Expr &index : llvm::drop_end(load->args)) {
      const std::optional<Int128> slope = slope_of(index, column_);
      if (!slope) return nullptr;
      steps.push_back(integer(*slope));
    }
    steps.emplace_back();
    const Expr step = builder_.offset_in_memory(load->array, steps);
    return is_integer_value(step, 0) ? nullptr : step;
  }

  Expr turned(const Expr &load) {
    const Array &array = builder_.program()[load->array];
    if (load->args.size() < 2 || copies_.size() == most_turned_tiles ||
        bytes_of(array.type) > widest_turned_bytes || array.kind == Array::Kind::Table ||
        !builder_.plan().buffer_of(load->array).origins.empty() ||
        builder_.plan().buffer_of(load->array).strips)
      return nullptr;
    const Int128 direction = slope_of(load->args.back(), row_).value_or(0);
    const Expr across = direction == 1 || direction == -1 ? step_across(load) : nullptr;
    if (!across) return nullptr;

    const auto less = [](const Expr &a, const Expr &b) { return make_exact(Op::Sub, {a, b}); };
    const Expr left = builder_.tile_start(Role::Column);
    const Expr top = builder_.tile_start(Role::Row);
    const Expr bottom = builder_.tile_end(Role::Row);
    const Expr first_row = direction > 0 ? top : plus(bottom, -1);
    Expr corner = substitute(load, {row_, column_}, {first_row, left});
    for (const StepAxis &axis : step_.axes) {
      if (axis.role == Role::Outer)
        corner = substitute(corner, {axis.var}, {builder_.tile_start(axis.along)});
    }
    const Var &memory = builder_.memory_of(load->array);
    const Var copy = make_var(array.name + "_turned", memory->type, array.range, load->array);
    const Expr width = builder_.tile_extent(Role::Column);
    before_.emplace_back(Declare{{.var = copy,
                                  .dimensions = {builder_.tile_extent(Role::Row), width},
                                  .is_writable = true,
                                  .is_aligned = true}});
    const Exprs start = simplify(builder_.program(), corner)->args;
    before_.emplace_back(
        Evaluate{intrinsic("sl_transpose", Type::Void,
                           {address(copy, {integer(0), integer(0)}), width,
                            address(memory, {builder_.offset_in_memory(load->array, start)}),
                            across, less(bottom, top), less(builder_.tile_end(Role::Column), left),
                            integer(bytes_of(memory->type))})});
    builder_.kernel().description +=
        fmt::format(" It first transposes its part of {}.", array.name);
    const Expr row = direction > 0 ? less(value_of(row_), top) : less(first_row, value_of(row_));
    return cast(load->type, element(copy, {row, less(value_of(column_), left)}));
  }

  KernelBuilder &builder_;
  const Step &step_;
  Var row_;
  Var column_;
  Block &before_;
  std::vector<std::pair<Expr, Expr>> copies_;
};

}  // namespace

Expr with_turned_tiles(KernelBuilder &builder, const Step &step, Block &before) {
  if (!builder.target().is_plain_c() || !suits_turning(builder.group(), step)) return step.value;
  return TileTurner(builder, step, before).run(step.value);
}

}  // namespace sluice::cpu
