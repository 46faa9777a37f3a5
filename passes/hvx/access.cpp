#include "passes/hvx/access.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include "passes/analysis/footprint.h"
#include "passes/analysis/offsets.h"

namespace sluice::hvx {
namespace {

constexpr int64_t widest_stride = 4;
constexpr int64_t tallest_stride = 32;
constexpr int64_t farthest_halved_offset = 8;

/// An index as `stride` * `var` + `offset` + `rest`, or as (`var` + `offset`) / 2 + `rest`.
struct Slope {
  int64_t stride = 1;
  bool is_halved = false;
  int64_t offset = 0;
  Linear rest;
};

std::optional<Slope> slope_of(const Values &values, const Expr &index, const Var &var,
                              int64_t most_stride) {
  Linear rest = linearize(index);
  const Expr own = value_of(var);
  Int128 stride = rest.factor_of(own);
  Int128 offset = std::exchange(rest.constant, 0);
  rest = rest - Linear::of(own) * stride;
  const auto half = std::ranges::find_if(rest.terms, [&](const Linear::Term &term) {
    const Expr &atom = term.atom;
    if ((atom->op != Op::Div && atom->op != Op::Shr) || term.factor != 1) return false;
    return is_integer_value(atom->args[1], atom->op == Op::Div ? 2 : 1) &&
           (linearize(atom->args[0]) - Linear::of(own)).is_constant();
  });
  const bool is_halved = stride == 0 && half != rest.terms.end();
  if (is_halved) {
    stride = 1;
    offset = 2 * offset + linearize(half->atom->args[0]).constant;
    rest.terms.erase(half);
  }
  const int64_t farthest = is_halved ? farthest_halved_offset : farthest_offset;
  if (!is_halved && (offset > farthest || offset < -farthest))
    rest.constant = std::exchange(offset, 0);
  if (stride < 1 || stride > most_stride || offset > farthest || offset < -farthest ||
      std::ranges::any_of(
          rest.terms, [&](const Linear::Term &term) { return values.depends_on(term.atom, var); }))
    return std::nullopt;
  return Slope{static_cast<int64_t>(stride), is_halved, static_cast<int64_t>(offset),
               std::move(rest)};
}

/// What the source adds at run time may wrap, which nothing else does.
Expr index_from(const Linear &own, const Linear &added) {
  return added == Linear() ? to_exact_expr(own) : to_wrapping_expr(own + added);
}

}  // namespace

Access::Index without_border(const Expr &index, const Expr &extent) {
  if (is_index_remap(index->op) && equal(index->args[1], extent))
    return {index->args[0], 0, index->op};
  if (index->op != Op::Min && index->op != Op::Max) return {index};
  const Linear bound = index->op == Op::Min ? linearize(extent) - 1 : Linear();
  for (size_t side = 0; side < 2; side++) {
    if (linearize(index->args[side]) != bound) continue;
    const Access::Index inner = without_border(index->args[1 - side], extent);
    if (inner.border.value_or(Op::ClampIndex) == Op::ClampIndex)
      return {inner.base, 0, Op::ClampIndex};
  }
  return {index};
}

void find_rolling_axis(const Values &values, const Frame &frame, Access &access) {
  const auto moves = [&](const Access::Index &index) {
    return values.depends_on(index.base, frame.row);
  };
  if (std::ranges::count_if(access.outer, moves) != 1 || moves(access.column)) return;
  const auto index = std::ranges::find_if(access.outer, moves);
  const std::optional<Slope> slope = slope_of(values, index->base, frame.row, tallest_stride);
  if (!slope || (slope->is_halved && frame.rows_per_pass == 1)) return;
  const Expr row = value_of(frame.row);
  access.rolling = index - access.outer.begin();
  access.advance = slope->is_halved ? 1 : slope->stride * frame.rows_per_pass;
  index->base = index_from(slope->is_halved ? Linear::of(make(Op::Div, {row, integer(2)}))
                                            : Linear::of(row) * slope->stride,
                           slope->rest);
  index->offset = slope->is_halved ? slope->offset >> 1 : slope->offset;
}

bool Access::is_like(const Access &other) const {
  const auto agree = [](const Index &a, const Index &b) {
    return equal(a.base, b.base) && (!a.border || !b.border || a.border == b.border);
  };
  return array == other.array && rolling == other.rolling && stride == other.stride &&
         is_halved == other.is_halved && channels == other.channels &&
         agree(column, other.column) && std::ranges::equal(outer, other.outer, agree) &&
         (!outside || !other.outside || equal(outside, other.outside));
}

std::optional<Access> access_of(const Workspace &workspace, Values &values, const Frame &frame,
                                const Expr &load) {
  const Array &array = workspace.program[load->array];
  const Exprs &indices = load->args;
  if (array.kind == Array::Kind::Table || indices.empty()) return std::nullopt;
  Access access{.array = load->array};
  size_t axis = indices.size() - 1;
  if (const std::optional<int64_t> channel = as_integer(indices[axis]); channel && axis > 0) {
    access.channels = as_integer(array.shape[axis--]).value_or(0);
    access.channel = *channel;
    if (*channel < 0 || *channel >= access.channels || access.channels > most_channels)
      return std::nullopt;
  }
  for (size_t i = 0; i < axis; i++) {
    if (values.varies(indices[i])) return std::nullopt;
    access.outer.push_back(without_border(indices[i], array.shape[i]));
  }
  access.column = without_border(indices[axis], array.shape[axis]);
  const std::optional<Slope> slope =
      slope_of(values, access.column.base, frame.column, widest_stride);
  if (!slope || (slope->is_halved && !frame.phase)) return std::nullopt;
  access.column.base = to_wrapping_expr(slope->rest);
  access.column.offset = slope->offset;
  access.stride = slope->stride;
  access.is_halved = slope->is_halved;
  if (values.varies(access.column.base)) return std::nullopt;
  if (frame.row && !workspace.builder.writes_memory_of(load->array))
    find_rolling_axis(values, frame, access);
  return access;
}

RowPlace place_of(Workspace &workspace, const Access &access, const Expr &row) {
  Exprs indices;
  Exprs tests;
  for (const auto &[axis, index] : llvm::enumerate(access.outer)) {
    Expr &own = indices.emplace_back(axis == access.rolling ? row : index.base);
    if (!own || (!index.border && !access.is_guarded)) continue;
    const Expr extent = workspace.extent(access.array, axis);
    const Op mode = index.border.value_or(Op::Inside);
    if (mode == Op::Inside || access.is_guarded || access.outside)
      add_unique(tests, fold(mode == Op::Inside ? make(Op::Inside, {own, extent})
                                                : make(Op::Gt, {extent, integer(0)})));
    own = fold(make(mode == Op::Inside ? Op::ClampIndex : mode, {own, extent}));
  }
  std::erase_if(tests, [](const Expr &test) { return is_integer_value(test, 1); });
  indices.resize(workspace.program[access.array].rank());
  const KernelBuilder &builder = workspace.builder;
  return {
      address(builder.memory_of(access.array), {builder.offset_in_memory(access.array, indices)}),
      tests.empty() ? integer(1, Type::Bool) : join(Op::And, tests)};
}

Expr moved(const Expr &base, int64_t offset) {
  const bool is_exact = base->exact || base->op == Op::Variable || base->op == Op::Div;
  return is_exact ? plus(base, offset) : to_wrapping_expr(linearize(base) + offset);
}

Expr prefetch_of(Workspace &workspace, const Frame &frame, const Access &access, const Expr &span,
                 int64_t offset) {
  const size_t axis = access.rolling.value_or(0);
  return intrinsic("sl_hvx_prefetch", Type::Void,
                   {span, place_of(workspace, access, nullptr).address,
                    workspace.builder.stride_of(access.array, axis),
                    workspace.extent(access.array, axis), moved(access.outer[axis].base, offset),
                    integer(llvm::divideCeilSigned(access.advance, frame.rows_per_pass)),
                    to_exact_expr(Linear::of(value_of(frame.row)) - linearize(frame.top))});
}

Expr runtime_border(std::optional<Op> border) {
  constexpr std::array names{"SL_CLAMP", "SL_MIRROR", "SL_REFLECT", "SL_WRAP", "SL_CONSTANT"};
  return symbol(border
                    ? names.at(static_cast<size_t>(*border) - static_cast<size_t>(Op::ClampIndex))
                    : "SL_NO_BORDER");
}

Expr span_of(Workspace &workspace, const Access &access, const Expr &first, const Expr &count,
             Exprs more_fields) {
  const size_t axis = access.outer.size();
  Exprs fields{field("extent", workspace.extent(access.array, axis)),
               field("element_bytes", integer(workspace.element_bytes(access.array)))};
  if (access.channels > 0) {
    fields.push_back(field("channels", integer(access.channels)));
    fields.push_back(field("pixel_stride", workspace.builder.stride_of(access.array, axis)));
  }
  if (access.column.border) fields.push_back(field("border", runtime_border(access.column.border)));
  if (access.outside) fields.push_back(field("outside", cast(Type::I32, access.outside)));
  fields.push_back(field("first", first));
  fields.push_back(field("count", count));
  llvm::append_range(fields, std::move(more_fields));
  return tuple(fields);
}

Expr reader_or_writer(const Workspace &workspace, const Access &access, const std::string &record,
                      const Expr &span) {
  Exprs strides;
  for (size_t axis = 0; axis < access.outer.size(); axis++)
    strides.push_back(workspace.builder.stride_of(access.array, axis));
  return intrinsic(record + "_for", Type::Void,
                   {span, address(workspace.builder.memory_of(access.array), {}),
                    strides.empty() ? integer(0) : join(Op::BitOr, strides)});
}

Expr is_dense(const Workspace &workspace, const Frame &frame, const Access &access,
              const Expr &reader_or_writer) {
  if (!access.rolling || access.advance != 1 || access.stride != 1 || access.is_halved ||
      access.is_guarded || access.outside || access.column.border ||
      access.outer[*access.rolling].border)
    return nullptr;
  const Expr elements = to_exact_expr(linearize(frame.count) * access.elements_per_pixel());
  return make(
      Op::And,
      {member(reader_or_writer, "is_in_place", Type::Bool),
       make(Op::Eq, {workspace.builder.stride_of(access.array, *access.rolling), elements})});
}

Expr pixel_at(const Access &access, const Expr &column, int64_t offset) {
  const Linear own = access.is_halved ? Linear::of(fold(make(Op::Shr, {column, integer(1)})))
                                      : linearize(column) * access.stride;
  return index_from(own + offset, linearize(access.column.base));
}

}  // namespace sluice::hvx
