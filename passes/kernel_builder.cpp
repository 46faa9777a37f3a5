#include "passes/kernel_builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>

#include "passes/flatten.h"
#include "passes/footprint.h"
#include "passes/linear.h"

namespace sluice {
namespace {

using Role = StepAxis::Role;
using Source = KernelParameter::Source;

/// The values of each point from `axis` on, if that is a pixel's few channels.
std::optional<int64_t> channels_from(const Exprs &shape, size_t axis) {
  int64_t count = 1;
  for (; axis < shape.size(); axis++) {
    const int64_t extent = as_integer(shape[axis]).value_or(max_extent);
    if (extent > most_channels) return std::nullopt;
    count *= extent;
  }
  return count;
}

std::string stride_name(const Exprs &shape, size_t axis) {
  constexpr std::array words{"pixel", "row", "plane", "volume", "batch", "outer"};
  if (shape.size() == 2) return "stride";
  const size_t from_end = shape.size() - 2 - axis;
  return fmt::format("{}_stride",
                     words[channels_from(shape, shape.size() - 1) ? from_end : from_end + 1]);
}

}  // namespace

Expr plus(const Expr &e, int64_t offset) {
  return offset == 0 ? e : to_exact_expr(linearize(e) + offset, e->type);
}

For counted_loop(const Var &var, const Expr &start, const Expr &end, Block body,
                 const Expr &stride) {
  return {var, start, end, make_exact(Op::Add, {value_of(var), stride}), std::move(body)};
}

Expr remainder_after(const Expr &dividend, const Expr &quotient, const Expr &divisor) {
  return make_exact(Op::Sub, {dividend, make_exact(Op::Mul, {quotient, divisor})});
}

Var count_variable(const std::string &name, Type type) {
  return make_var(name, type, Range::between(0, highest_integer(type)));
}

KernelBuilder::KernelBuilder(Module &module, const LoweredPipeline &lowered, const Group &group,
                             const Target &target)
    : module_(module),
      group_(group),
      target_(target),
      kernel_{.name = group.name},
      memory_(module.tables.begin(), module.tables.end()) {
  // Every buffer and entry value is a parameter, until tidying drops those that are not used.
  for (const Buffer &buffer : lowered.plan.buffers)
    add_memory(buffer, std::ranges::count(group.output().arrays, buffer.array) != 0);
  for (const Parameter &parameter : lowered.pipeline.parameters) {
    if (parameter.scalar) kernel_.parameters.push_back({{parameter.scalar}});
  }
  for (const Size &size : lowered.pipeline.sizes) kernel_.parameters.push_back({{size.var}});
  int64_t scratch_bytes = 0;
  for (const Step &step : llvm::drop_end(group.steps)) add_staging(step, scratch_bytes);
  locate_tile();
}

void KernelBuilder::add_memory(const Buffer &buffer, bool is_written) {
  const Array &array = program()[buffer.array];
  const Var data = make_var(array.name, buffer.type, array.range);
  memory_[buffer.array] = data;
  kernel_.parameters.push_back(
      {{.var = data, .is_pointer = true, .is_writable = is_written, .space = Space::Global},
       Source::Data,
       buffer.array});
  for (size_t axis = 0; axis + 1 < buffer.shape.size(); axis++) {
    const Var stride =
        make_var(array.name + "_" + stride_name(buffer.shape, axis), target_.offset_type);
    strides_[buffer.array].push_back(value_of(stride));
    kernel_.parameters.push_back(
        {{stride}, Source::Stride, buffer.array, axis, channels_from(buffer.shape, axis + 1)});
  }
}

void KernelBuilder::add_staging(const Step &step, int64_t &scratch_bytes) {
  const Array &array = program()[step.arrays[0]];
  const Type storage = array.storage_type();
  Declaration what{
      .var = make_var(array.name + (target_.is_gpu ? "_tile" : "_lines"), storage, array.range),
      .is_writable = true,
      .space = target_.is_gpu ? Space::Shared : Space::Private};
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Fixed) what.dimensions.push_back(integer(axis.halo() + 1));
  }
  if (const StepAxis *row = step.axis(Role::Row);
      row != nullptr && (target_.is_gpu || step.live_rows > 1)) {
    what.dimensions.push_back(target_.is_gpu ? plus(tile_extent(Role::Row), row->halo())
                                             : integer(ring_rows(step)));
  }
  what.dimensions.push_back(plus(tile_extent(Role::Column), row_padding(step, target_)));
  if (group_.uses_vectors) {
    what.var = make_var(what.var->name, Type::Vector);
    what.dimensions.back() = integer((group_.tile_width + row_padding(step, target_)) *
                                     bytes_of(storage) / hvx_vector_bytes);
  }
  staging_[step.arrays[0]] = what;
  if (!target_.selects_vectors) {
    kernel_.body.emplace_back(Declare{what});
    return;
  }
  // A DSP thread's stack is small, so line buffers are in the context.
  what.is_pointer = true;
  what.dimensions.erase(what.dimensions.begin());
  kernel_.parameters.push_back(
      {.what = what, .source = Source::LineBuffer, .offset = scratch_bytes});
  scratch_bytes += staged_bytes(step, storage, target_, group_.tile_height, group_.tile_width);
}

Expr KernelBuilder::named_constant(const std::string &name, int64_t value) {
  std::string unique = name;
  for (const auto &[var, known] : module_.constants) {
    if (var->name == name && known != value) unique = group_.name + "_" + name;
    if (var->name == unique) return value_of(var);
  }
  module_.constants.push_back({make_var(unique, Type::I32, Range::between(value, value)), value});
  return value_of(module_.constants.back().var);
}

Expr KernelBuilder::tile_extent(Role role) {
  return role == Role::Row ? named_constant("tile_height", group_.tile_height)
                           : named_constant("tile_width", group_.tile_width);
}

Expr KernelBuilder::extent_along(const StepAxis &axis) const {
  const Expr &extent = group_.domain[axis.along];
  return extent->op == Op::Select && is_integer_value(extent->args[1], 0) ? extent->args[2]
                                                                          : extent;
}

void KernelBuilder::locate_tile() {
  Expr tile = make({.op = Op::BlockIndex});
  if (!target_.is_gpu) {
    kernel_.parameters.push_back({{count_variable("tile", target_.offset_type)}, Source::Tile});
    tile = value_of(kernel_.parameters.back().what.var);
  }
  Exprs counts;
  // Tiles are numbered across, then down, then along the outer axes.
  for (const StepAxis &axis : llvm::reverse(group_.output().axes)) {
    Expr count = group_.domain[axis.along];
    if (axis.role == Role::Fixed) {
      if (is_integer_value(count, 0)) counts.push_back(integer(0, Type::I64));
      continue;
    }
    if (axis.role != Role::Outer)
      count = intrinsic("ceil_div", Type::I32, {count, tile_extent(axis.role)});
    counts.insert(counts.begin(), cast(Type::I64, count));
    Expr place = tile;
    if (axis.along > 0) {
      const std::string name = axis.role == Role::Outer ? axis.var->name + "_count"
                               : axis.role == Role::Row ? "tiles_down"
                                                        : "tiles_across";
      const Expr divisor = cast(
          tile->type,
          declare(kernel_.body,
                  make_var(name, Type::I32, Range::between(1, highest_integer(Type::I32))), count));
      const std::string rest = axis.role == Role::Column ? "tile_row"
                               : axis.role == Role::Row  ? "tile_plane"
                                                         : axis.var->name + "_group";
      tile =
          declare(kernel_.body, count_variable(rest, tile->type), make(Op::Div, {tile, divisor}));
      place = remainder_after(place, tile, divisor);
    }
    if (axis.role == Role::Outer) {
      declare(kernel_.body, axis.var, cast(Type::I32, place));
    } else {
      const Var start =
          make_var(axis.role == Role::Row ? "top" : "left", Type::I32, axis.var->range);
      starts_[axis.role] =
          declare(kernel_.body, start,
                  make_exact(Op::Mul, {cast(Type::I32, place), tile_extent(axis.role)}));
    }
  }
  kernel_.tiles = counts.empty() ? integer(1, Type::I64) : counts[0];
  for (const Expr &count : llvm::drop_begin(counts, std::min<size_t>(counts.size(), 1)))
    kernel_.tiles = make_exact(Op::Mul, {kernel_.tiles, count});
}

Expr KernelBuilder::offset_in_memory(ArrayId array, const Exprs &indices) const {
  Expr offset;
  for (size_t axis = 0; axis < indices.size(); axis++) {
    Expr term = indices[axis];
    if (!term || is_integer_value(term, 0)) continue;
    if (axis + 1 < indices.size()) {
      const Expr &stride = strides_.at(array)[axis];
      term = is_integer_value(term, 1) ? stride
                                       : make_exact(Op::Mul, {cast(stride->type, term), stride});
    }
    offset = offset ? make_exact(Op::Add, {offset, cast(offset->type, term)}) : term;
  }
  return offset ? offset : integer(0);
}

Expr KernelBuilder::element_in_memory(ArrayId array, const Exprs &indices) const {
  const bool is_table = program()[array].kind == Array::Kind::Table;
  return element(memory_of(array), is_table ? indices : Exprs{offset_in_memory(array, indices)});
}

Exprs KernelBuilder::staged_subscripts(
    ArrayId array, const Exprs &indices,
    const std::function<Expr(const StepAxis &, const Expr &)> &place) const {
  Exprs subscripts;
  for (const Role role : {Role::Fixed, Role::Row, Role::Column}) {
    for (const auto &[axis, index] : llvm::zip(group_.staging(array)->axes, indices)) {
      if (axis.role == role)
        subscripts.push_back(role == Role::Fixed ? plus(index, -axis.lo) : place(axis, index));
    }
  }
  std::erase(subscripts, nullptr);
  return subscripts;
}

Remark KernelBuilder::introduce(const Step &step) const {
  const Array &array = program()[step.arrays.back()];
  const std::string_view memory = target_.is_gpu ? "shared memory" : "a line buffer";
  if (step.is_copy) return {{}, fmt::format("Copy {} to {}.", array.name, memory)};
  if (&step != &group_.output()) {
    const auto placement = std::ranges::find(group_.placements, step.arrays[0], &Placement::array);
    return {array.comment,
            fmt::format("Keep {} in {}: {}.", array.name, memory, placement->reason)};
  }
  std::vector<std::string> names;
  names.reserve(step.arrays.size());
  for (const ArrayId id : step.arrays) names.push_back(program()[id].name);
  return {array.comment,
          group_.steps.size() == 1 ? "" : fmt::format("Write {}.", fmt::join(names, ", "))};
}

Block KernelBuilder::compute_point(const Step &step, const Expr &value,
                                   const Rewriter &locate) const {
  Block block;
  const Expr flat = flatten(program(), value, block);
  const bool is_output = &step == &group_.output();
  for (size_t i = 0; i < step.arrays.size(); i++) {
    const Expr result = is_output ? flat->args[i] : flat;
    block.emplace_back(
        Assign{read(step.arrays[i], result->type, point_of(step), is_output ? Op::Load : Op::Read),
               result});
  }
  rewrite_expressions(block, locate);
  // What is stored may be narrower than what was computed.
  for (Statement &statement : llvm::drop_begin(block, block.size() - step.arrays.size())) {
    auto &[element, result] = std::get<Assign>(statement);
    if (element->op == Op::Cast) element = Expr(element->args[0]);
    result = cast(element->type, result);
  }
  for (const StepAxis &axis : llvm::reverse(step.axes)) {
    if (axis.role != Role::Fixed) continue;
    For loop = counted_loop(axis.var, integer(axis.lo), integer(axis.hi + 1), std::move(block));
    loop.hint = For::Hint::Unroll;
    block = {std::move(loop)};
  }
  return block;
}

}  // namespace sluice
