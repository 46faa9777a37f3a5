// A tile transposes what it reads down columns, in blocks, before its first row.
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "passes/hvx/places/places.h"

namespace sluice::hvx {

Lanes Places::transposed(Selector &selector, const Expr &load) {
  const Array &array = workspace_.program[load->array];
  if (!frame_.row || frame_.most_rows == max_extent || selector.is_in_loop() || load->guards ||
      array.kind == Array::Kind::Table || workspace_.builder.writes_memory_of(load->array))
    return {};
  const size_t last = array.rank() - 1;
  Access access = row_of(load, last);
  const auto varies = [&](const Access::Index &index) { return values_.varies(index.base); };
  const auto follows_row = [&](const Access::Index &index) {
    return values_.depends_on(index.base, frame_.row);
  };
  if (std::ranges::count_if(access.outer, varies) != 1 || varies(access.column) ||
      std::ranges::any_of(access.outer, follows_row))
    return {};
  const auto axis =
      static_cast<size_t>(std::ranges::find_if(access.outer, varies) - access.outer.begin());
  const Linear down = spelt_out(values_, access.outer[axis].base);
  const Linear across = linearize(access.column.base);
  const Int128 step = down.factor_of(value_of(frame_.column));
  const Int128 slope = across.factor_of(value_of(frame_.row));
  const Linear top = down - Linear::of(value_of(frame_.column)) * step;
  const Linear left = across - Linear::of(value_of(frame_.row)) * slope;
  const auto is_clamped = [](const Access::Index &index) {
    return index.border.value_or(Op::ClampIndex) == Op::ClampIndex;
  };
  // With a border, what the source adds at run time could wrap.
  const auto wraps = [&](size_t i, const Expr &index) {
    return without_border(load->args[i], array.shape[i]).border &&
           (contains(index, is_read) || !linearize(index).range().fits(Type::I32));
  };
  const bool may_wrap = wraps(last, access.column.base) || wraps(axis, to_wrapping_expr(down));
  if (step * step != 1 || slope * slope != 1 || values_.varies(to_wrapping_expr(top)) || may_wrap ||
      values_.depends_on(to_wrapping_expr(left), frame_.row) || !is_clamped(access.outer[axis]) ||
      !is_clamped(access.column))
    return {};
  const int bytes = workspace_.element_bytes(load->array);
  if (bytes < workspace_.unit) throw NeedsByteLanes();

  if (frame_.rows_per_pass > 1) throw NeedsSingleRows();
  const int64_t columns = frame_.most_rows;
  const Expr width = workspace_.extent(load->array, last);
  access.rolling = axis;
  const Expr plane = place_of(workspace_, access, nullptr).address;
  const Expr key = tuple({to_wrapping_expr(down), to_wrapping_expr(across), plane});
  const Exprs found = remembered(key, true, [&] {
    const int64_t lanes = hvx_vector_bytes / bytes;
    const int64_t pitch =
        llvm::divideCeilSigned(frame_.most_points, workspace_.points()) * bytes / workspace_.unit;
    const Var lines = workspace_.add_lines(
        array.name + "_columns", {llvm::divideCeilSigned(columns, lanes) * lanes * pitch});
    const Expr least = scalars_.hoist(
        array.name + "_left",
        fold(make(Op::ClampIndex, {to_wrapping_expr(left + linearize(frame_.top) * slope +
                                                    (slope < 0 ? 1 - columns : 0)),
                                   width})));
    const Expr box = scalars_.record(
        array.name + "_box", "sl_hvx_box",
        tuple({field("height", workspace_.extent(load->array, axis)), field("width", width),
               field("stride", workspace_.builder.stride_of(load->array, axis)),
               field("element_bytes", integer(bytes)),
               field("top", to_wrapping_expr(top + linearize(frame_.first) * step)),
               field("step", integer(step)), field("rows", frame_.count), field("left", least),
               field("columns", integer(columns))}));
    const Expr call = scalars_.compute(
        intrinsic("sl_hvx_transpose", Type::Void, {address(lines, {}), integer(pitch), plane, box}),
        scalars_.setup);
    scalars_.setup.emplace_back(Evaluate{call});
    return Exprs{address(lines, {}), integer(pitch), least};
  });
  const Expr column = make(Op::ClampIndex, {access.column.base, width});
  const Expr line = to_exact_expr(Linear::of(column) - linearize(found[2]));
  const Expr row = scalars_.record(
      array.name + "_row", "sl_hvx_row",
      intrinsic("sl_hvx_line", Type::Void,
                {address(found[0]->vars[0], {make_exact(Op::Mul, {line, found[1]})})}));
  const int64_t count = bytes / workspace_.unit;
  Exprs vectors;
  for (int64_t i = 0; i < count; i++)
    vectors.push_back(selector.writer.share(
        array.name + "_loaded",
        intrinsic("sl_hvx_at", Type::Vector,
                  {row, to_exact_expr(Linear::of(value_of(round_)) * count + i)})));
  Lanes lanes;
  for (size_t part = 0; part < vectors.size(); part++)
    lanes.push_back(selector.writer.deal(array.name, vectors, part, bytes));
  return lanes;
}

}  // namespace sluice::hvx
