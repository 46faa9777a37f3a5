#include "passes/lower/kernel_builder.h"
#include "passes/lower/recurrence.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/Path.h>

#include "ir/linear.h"
#include "ir/names.h"
#include "ir/value_ranges.h"
#include "passes/analysis/footprint.h"
#include "passes/lower/flatten.h"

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

/// The one that the file is named for, or else its first.
const Pipeline &main_pipeline_of(const Planned &planned) {
  for (const auto &[pipeline, plan] : planned.pipelines) {
    if (llvm::sys::path::stem(pipeline.span.file->path) == pipeline.name) return pipeline;
  }
  return planned.pipelines.front().pipeline;
}

std::string stride_name(const Exprs &shape, size_t axis) {
  constexpr std::array words{"pixel", "row", "plane", "volume", "batch", "outer"};
  if (shape.size() == 2) return "stride";
  const size_t from_end = shape.size() - 2 - axis;
  return fmt::format("{}_stride",
                     words[channels_from(shape, shape.size() - 1) ? from_end : from_end + 1]);
}

}  // namespace

For counted_loop(const Var &var, const Expr &start, const Expr &end, Block body,
                 const Expr &stride) {
  return {var, start, end, make_exact(Op::Add, {value_of(var), stride}), std::move(body)};
}

Expr remainder_after(const Expr &dividend, const Expr &quotient, const Expr &divisor) {
  return make_exact(Op::Sub, {dividend, make_exact(Op::Mul, {quotient, divisor})});
}

Linear zoomed_along(const StepAxis &axis, const Expr &length) {
  return axis.zoom < 0 ? Linear::of(make(Op::Div, {length, integer(1 << -axis.zoom)}))
                       : Linear::of(length) * (1 << axis.zoom);
}

Var count_variable(const std::string &name, Type type) {
  return make_var(name, type, Range::between(0, highest_integer(type)));
}

std::string describe_stages(const Program &program, const Group &group) {
  std::vector<std::string> written;
  std::vector<std::string> fused;
  for (const Placement &placement : group.placements) {
    std::vector<std::string> &names = placement.kind == Placement::Kind::Written ? written : fused;
    if (std::ranges::count(names, program[placement.array].name) == 0)
      names.push_back(program[placement.array].name);
  }
  std::erase_if(fused,
                [&](const std::string &name) { return std::ranges::count(written, name) != 0; });
  const std::string with =
      fused.empty() ? "" : fmt::format(", fused with {}", fmt::join(fused, ", "));
  return fmt::format("Computes {}{}{}.", fmt::join(written, ", "),
                     group.is_on_host ? " on the host" : "", with);
}

KernelBuilder::KernelBuilder(const Planned &planned, const PlannedPipeline &pipeline,
                             const Group &group, const Target &target, Module &module)
    : program_(planned.program),
      module_(module),
      plan_(pipeline.plan),
      group_(group),
      target_(group_.runs_on(target)),
      kernel_{.name = group_.name},
      constant_prefix_(
          &pipeline.pipeline == &main_pipeline_of(planned) ? "" : pipeline.pipeline.name + "_") {
  auto &tables = group_.is_on_host ? module.host_tables : module.tables;
  // A trial's module has no program to add tables to.
  if (!module.program.arrays.empty())
    constant_tables_ = std::make_shared<ConstantTables>(
        module.program, tables, room_for_tables(module, target_, group_.expressions()));
  memory_.insert(tables.begin(), tables.end());
  const std::set<ArrayId> read = arrays_read_by(program_, tuple(group_.expressions()));
  std::vector<ArrayId> touched(read.begin(), read.end());
  llvm::append_range(touched, group_.written());
  for (const size_t producer : group_.strip_producers)
    llvm::append_range(touched,
                       arrays_read_by(program_, tuple(plan_.groups[producer].expressions())));

  // Every buffer is a parameter, until tidying drops those that are not used.
  for (size_t i = 0; i < plan_.buffers.size(); i++) add_memory(i, touched);
  add_entry_values(pipeline.pipeline);
  for_each_node(tuple(group_.expressions()), [&](const Expr &e) {
    for (const Var &var : e->vars) source_names_.insert(var->name);
    if (e->unrolled) {
      for (const UnrolledLoops::Loop &loop : e->unrolled->loops)
        unrolled_names_.insert(loop.counter->name);
    }
    if (e->op == Op::Load) source_names_.insert(program()[e->array].name);
  });
  for (const ArrayId id : group_.written()) source_names_.insert(program()[id].name);
}

std::string KernelBuilder::name_in_kernel(ArrayId array) const {
  const auto name_at = [&](const Placement &placement) { return program_[placement.array].name; };
  const auto is_unique = [&](const std::string &name) {
    return std::ranges::count(group_.placements, name, name_at) <= 1;
  };
  const std::string &name = program_[array].name;
  if (is_unique(name)) return name;
  const auto own = std::ranges::find(group_.placements, array, &Placement::array);
  // The levels of a recursion have the same results too.
  if (std::ranges::count(group_.placements, name, name_at) > 2)
    return ordinal(static_cast<size_t>(
               std::ranges::count(group_.placements.begin(), own, name, name_at))) +
           "_" + name;
  const auto result = std::ranges::find_if(own, group_.placements.end(), is_unique, name_at);
  return result == group_.placements.end() || name.starts_with(name_at(*result) + "_")
             ? name
             : name_at(*result) + "_" + name;
}

std::string KernelBuilder::own_letter(const std::string &word) const {
  for (const char *letter : {"i", "k", "n"}) {
    if (!source_names_.contains(letter) && !unrolled_names_.contains(letter)) return letter;
  }
  return word;
}

Expr KernelBuilder::host_value(const std::string &name, int64_t most, const Expr &value) {
  const Var var = entry_variable(name, Type::I32, Range::between(1, most));
  kernel_.parameters.push_back({{var}});
  return declare(kernel_.preamble, var, value);
}

Expr KernelBuilder::call(Subroutine part, Exprs args) {
  return call_of(module_.subroutines.emplace_back(std::move(part)).name, std::move(args));
}

std::string KernelBuilder::edge_name(const StepAxis &axis, bool is_end) const {
  if (axis.role == Role::Plane) return axis.var->name + (is_end ? "_end" : "_begin");
  const std::string edge =
      lies_across(axis.role) ? (is_end ? "right" : "left") : (is_end ? "bottom" : "top");
  const bool is_any_taken =
      std::ranges::any_of(std::array{"left", "top", "right", "bottom"},
                          [&](const char *name) { return source_names_.contains(name); });
  return is_any_taken ? "tile_" + edge : edge;
}

void KernelBuilder::declare_threads() {
  const int64_t count = group_.threads;
  most_threads_ = count;
  least_threads_ = target_.id == Target::Id::OpenCl ? std::min(count, warp_threads) : count;
  kernel_.threads =
      count == 1 ? integer(1) : named_constant("block_threads", count, least_threads_);
}

Expr KernelBuilder::turns_for(int64_t runs) const {
  if (least_threads_ == most_threads_ || runs <= least_threads_)
    return integer(llvm::divideCeilSigned(runs, least_threads_));
  return make(Op::Div,
              {shares_evenly(runs) ? integer(runs) : plus(threads(), runs - 1), threads()});
}

void KernelBuilder::declare_staging() {
  if (!group_.pools.empty())
    kernel_.body.emplace_back(
        Remark{{}, "Tiles that are never needed at once take turns in a pool."});
  for (const Pool &pool : group_.pools) {
    const Var var = make_var(name_in_kernel(pool.arrays[0]) + "_pool", pool.storage,
                             Range::of_type(pool.storage), pool.arrays[0]);
    kernel_.body.emplace_back(Declare{{.var = var,
                                       .dimensions = {integer(pool.bytes / bytes_of(pool.storage))},
                                       .is_writable = true,
                                       .space = Space::Shared,
                                       .is_aligned = true}});
    for (const ArrayId id : pool.arrays) pools_[id] = var;
  }
  for (const Step &step : llvm::drop_end(group_.steps)) add_staging(step);
  for (const RowStage &stage : group_.row_stages) {
    const Array &array = program()[stage.result.arrays[0]];
    staging_[stage.result.arrays[0]] = {.var = make_var("row_" + array.name, array.storage_type(),
                                                        array.range, stage.result.arrays[0]),
                                        .is_writable = true};
  }
}

Var KernelBuilder::declare_shared(const Var &var, Exprs dimensions) {
  // OpenCL allows it only in a kernel's outermost scope.
  kernel_.body.insert(kernel_.body.begin(), Declare{{.var = var,
                                                     .dimensions = std::move(dimensions),
                                                     .is_writable = true,
                                                     .space = Space::Shared}});
  return var;
}

void KernelBuilder::add_line_buffer(Declaration array, int64_t element_bytes) {
  int64_t bytes = element_bytes;
  for (const Expr &extent : array.dimensions)
    bytes *= static_cast<int64_t>(range_of_entry(extent).hi);
  array.is_pointer = true;
  array.dimensions.erase(array.dimensions.begin());
  kernel_.parameters.push_back({.what = array, .source = Source::LineBuffer, .offset = line_bytes});
  line_bytes += llvm::divideCeilSigned(bytes, hvx_vector_bytes) * hvx_vector_bytes;
}

Expr KernelBuilder::staged_extent(const Step &step, const StepAxis &axis) {
  if (!axis.is_tiled()) return integer(axis.halo() + 1);
  const Expr tile = tile_extent(axis.along);
  const int64_t more =
      axis.role == Role::Column ? step.width - axis.zoomed(group_.tile_width()) : axis.halo();
  return to_exact_expr((tile->op == Op::Constant ? linearize(tile) : zoomed_along(axis, tile)) +
                       more);
}

bool KernelBuilder::ends_with_domain(const StepAxis &axis) const {
  return !group_.nest.is_reduction(axis.along) && axis.zoom == 0 &&
         linearize(axis.end) == linearize(extent_along(axis)) + axis.hi;
}

bool KernelBuilder::writes_memory_of(ArrayId array) const {
  const auto home = plan_.homes.find(array);
  return home != plan_.homes.end() && std::ranges::any_of(group_.written(), [&](ArrayId id) {
           return plan_.homes.at(id) == home->second;
         });
}

void KernelBuilder::add_memory(size_t index, const std::vector<ArrayId> &touched) {
  const Buffer &buffer = plan_.buffers[index];
  // Of the arrays that take turns in the buffer, it stands for one that the kernel has to do with.
  std::optional<ArrayId> held;
  for (const ArrayId id : touched) {
    if (plan_.homes.contains(id) && plan_.homes.at(id) == index) held = id;
  }
  Declaration data{.var = make_var(buffer.name, buffer.type, buffer.range, held),
                   .is_pointer = true,
                   .space = Space::Global};
  Exprs strides;
  std::vector<KernelParameter> passed;
  for (size_t axis = 0; axis + 1 < buffer.shape.size(); axis++) {
    const Var stride =
        make_var(buffer.name + "_" + stride_name(buffer.shape, axis), target_.offset_type);
    const std::optional<int64_t> packed = channels_from(buffer.shape, axis + 1);
    // A temporary's pixels are always packed.
    const bool is_known = packed && target_.is_plain_c() && !group_.is_on_host &&
                          !buffer.parameter && !buffer.is_swapped;
    strides.push_back(is_known ? integer(*packed, stride->type) : value_of(stride));
    passed.push_back({{stride}, Source::Stride, index, axis, is_known ? std::nullopt : packed});
  }
  for (const auto &[id, home] : plan_.homes) {
    if (home != index) continue;
    memory_[id] = data.var;
    strides_[id] = strides;
    data.is_writable = writes_memory_of(id);
  }
  kernel_.parameters.push_back({data, Source::Data, index});
  llvm::append_range(kernel_.parameters, passed);
}

/// The pipeline's own come first, in its order.
void KernelBuilder::add_entry_values(const Pipeline &pipeline) {
  std::vector<Var> vars;
  for (const Parameter &parameter : pipeline.parameters) {
    if (parameter.scalar) vars.push_back(parameter.scalar);
  }
  for (const Size &size : pipeline.sizes) vars.push_back(size.var);
  for (const Var &var : vars) kernel_.parameters.push_back({{var}});
  add_entry_values(tuple(group_.expressions()));
}

void KernelBuilder::add_entry_values(const Expr &value) {
  for_each_node(value, [&](const Expr &e) {
    const auto is_it = [&](const KernelParameter &parameter) {
      return parameter.what.var == e->vars[0];
    };
    if (e->op == Op::Variable && e->vars[0]->is_entry &&
        std::ranges::none_of(kernel_.parameters, is_it))
      kernel_.parameters.push_back({{e->vars[0]}});
  });
}

void KernelBuilder::declare_tile(const Step &step, Declaration what) {
  if (!is_pooled(step)) return void(kernel_.body.emplace_back(Declare{what}));
  what.is_pointer = true;
  what.is_aligned = false;
  what.dimensions.erase(what.dimensions.begin());
  kernel_.body.emplace_back(Declare{what, address(pools_.at(step.arrays[0]), {integer(0)})});
}

void KernelBuilder::add_staging(const Step &step) {
  const ArrayId id = step.arrays[0];
  const Array &array = program()[id];
  const Type storage = array.storage_type();
  if (step.memory == Step::Memory::Registers) {
    int64_t share = step.share(Role::Row) * step.share(Role::Column);
    const Expr turns = turns_for(group_.tile_points(true) / share);
    for (const StepAxis &axis : step.axes) share *= axis.role == Role::Fixed ? axis.halo() + 1 : 1;
    staging_[id] = {
        .var = make_var(array.name, storage, array.range, id),
        .dimensions = {share == 1 ? turns : fold(make_exact(Op::Mul, {turns, integer(share)}))},
        .is_writable = true};
    if (step.is_queue) {
      staging_[id].var = renamed(staging_[id].var, array.name + "_queue");
      staging_[id].dimensions.insert(staging_[id].dimensions.begin(), integer(step.ring));
    }
    return;
  }
  Declaration what{.var = make_var(name_in_kernel(id) + (target_.is_gpu ? "_tile" : "_lines"),
                                   storage, array.range, step.source.value_or(id)),
                   .is_writable = true,
                   .space = target_.is_gpu ? Space::Shared : Space::Private};
  for (const StepAxis *axis : step.stored_axes()) {
    const bool is_ring = step.ring > 0 && axis == group_.marched_axis(step);
    if (!is_ring || step.ring > 1)
      what.dimensions.push_back(is_ring ? integer(step.ring) : staged_extent(step, *axis));
  }
  if (what.dimensions.empty()) what.dimensions = {integer(1)};
  what.dimensions.back() = plus(what.dimensions.back(), step.padding);
  const auto has_runs = [](const Step &each) { return each.run() > 1; };
  what.is_aligned =
      step.is_operand ||
      (step.axis(Role::Column) != nullptr &&
       (target_.is_plain_c() || (target_.is_gpu && std::ranges::any_of(group_.steps, has_runs))));
  staging_[id] = what;
  // A DSP thread's stack is small, so line buffers are in the context.
  if (target_.selects_vectors) return add_line_buffer(what, bytes_of(storage));
  declare_tile(step, what);
}

Expr KernelBuilder::named_constant(const std::string &name, int64_t value,
                                   std::optional<int64_t> least) {
  const std::string shared = constant_prefix_ + name;
  std::string unique = shared;
  for (const auto &[var, known] : module_.constants) {
    if (var->name == shared && known != value)
      unique = constant_prefix_ + group_.label + "_" + name;
    if (var->name == unique && known == value) return value_of(var);
  }
  module_.constants.push_back(
      {make_var(unique, Type::I32, Range::between(least.value_or(value), value)), value});
  return value_of(module_.constants.back().var);
}

Expr KernelBuilder::tile_extent(size_t axis) {
  const StepAxis *own = group_.output().axis_along(axis);
  if (own == nullptr) return integer(1);
  if (fitted_extents.contains(axis)) return fitted_extents.at(axis);
  return named_constant(own->role == Role::Plane ? "tile_" + own->var->name
                        : lies_across(own->role) ? "tile_width"
                                                 : "tile_height",
                        group_.nest.tile(axis));
}

Expr KernelBuilder::tile_start(size_t axis) const {
  if (group_.nest.is_reduction(axis)) return value_of(group_.nest.reduction(axis).var);
  return starts_.contains(axis) ? starts_.at(axis) : value_of(group_.output().axes[axis].var);
}

Expr KernelBuilder::tile_end(size_t axis) const {
  return group_.output().axis_along(axis) != nullptr ? ends_.at(axis) : plus(tile_start(axis), 1);
}

bool KernelBuilder::lies_across(Role role) const {
  return (role == Role::Column) != (group_.runs_down() || has_sweeps_around_tile(group_));
}

Expr KernelBuilder::tiles_along(const StepAxis &axis, const Expr &rows) {
  if (axis.role == Role::Outer) return extent_along(axis);
  return intrinsic(
      "ceil_div", Type::I32,
      {extent_along(axis), axis.role == Role::Row && rows ? rows : tile_extent(axis.along)});
}

Expr KernelBuilder::tile_count(const Expr &rows) {
  Expr count;
  for (const StepAxis &axis : group_.output().axes) {
    const Expr extent = extent_along(axis);
    if (axis.role == Role::Fixed && is_integer_value(extent, 0)) return integer(0, Type::I64);
    const bool is_whole = axis.role == Role::Column && group_.takes_whole_rows();
    if (axis.role == Role::Fixed || (is_whole && group_.nest.shares_rows())) continue;
    const Expr along =
        is_whole ? fold(make(Op::Min, {extent, integer(1)})) : tiles_along(axis, rows);
    const long double least_tile = is_whole          ? max_extent
                                   : axis.is_tiled() ? linearize(along->args[1]).range().lo
                                                     : 1;
    if (const int64_t points = as_integer(extent).value_or(0); points > 0 && points <= least_tile)
      continue;
    count = count ? make_exact(Op::Mul, {count, cast(Type::I64, along)}) : cast(Type::I64, along);
  }
  return count ? count : integer(1, Type::I64);
}

void KernelBuilder::locate_tile(Expr tile, const Expr &rows) {
  kernel_.tiles = tile_count(rows);
  const StepAxis *column = group_.output().axis(Role::Column);
  // Neighbouring tiles differ along the innermost loop.
  std::vector<const StepAxis *> axes;
  for (const NestLoop &loop : llvm::reverse(group_.nest.tiles)) {
    const StepAxis *axis = &group_.output().axes[loop.axis];
    if (axis != column || !group_.takes_whole_rows()) axes.push_back(axis);
  }
  if (group_.takes_whole_rows())
    starts_[column->along] =
        group_.spans_rows()
            ? integer(0)
            : value_of(make_var(edge_name(*column, false), Type::I32, column->var->range));
  for (const StepAxis *each : axes) {
    const StepAxis &axis = *each;
    const Expr count = tiles_along(axis, rows);
    Expr place = tile;
    if (each != axes.back()) {
      const std::string name = axis.role == Role::Row ? "tiles_down"
                               : axis.role == Role::Column
                                   ? "tiles_across"
                                   : axis.var->name + (axis.is_tiled() ? "_tiles" : "_count");
      const Expr divisor = cast(
          tile->type,
          declare(kernel_.body,
                  make_var(name, Type::I32, Range::between(1, highest_integer(Type::I32))), count));
      const std::string rest = axis.role == Role::Column ? "tile_row"
                               : axis.role == Role::Row  ? "tile_plane"
                                                         : axis.var->name + "_group";
      // What is left over at the outermost axis is its index.
      const bool is_index =
          each == axes.end()[-2] && axes.back()->role == Role::Outer && tile->type == Type::I32;
      tile = declare(kernel_.body, is_index ? axes.back()->var : count_variable(rest, tile->type),
                     make(Op::Div, {tile, divisor}));
      place = remainder_after(place, tile, divisor);
    }
    if (axis.role == Role::Outer) {
      if (!is_ref(place, axis.var)) declare(kernel_.body, axis.var, cast(Type::I32, place));
    } else {
      starts_[axis.along] =
          declare(kernel_.body, make_var(edge_name(axis, false), Type::I32, axis.var->range),
                  make_exact(Op::Mul, {cast(Type::I32, place), count->args[1]}));
    }
  }
}

void KernelBuilder::locate_tile_of_call() {
  const Var tile = count_variable("tile", target_.offset_type);
  kernel_.parameters.push_back({{tile}, Source::Tile});
  locate_tile(value_of(tile));
  kernel_.is_serial =
      std::ranges::count(group_.nest.tiles, Mapping::Serial, &NestLoop::mapping) != 0;
  const std::vector<const StepAxis *> axes = group_.output().stored_axes();
  for (const StepAxis *axis : llvm::reverse(axes)) {
    if (axis->is_tiled()) declare_end(axis->along);
  }
}

void KernelBuilder::set_tile_ends(size_t axis, const Expr &start, const Expr &end) {
  starts_[axis] = start;
  ends_[axis] = end;
}

void KernelBuilder::share_memory_with(const KernelBuilder &whole) {
  memory_ = whole.memory_;
  strides_ = whole.strides_;
  kernel_.parameters = whole.kernel_.parameters;
}

void KernelBuilder::declare_end(size_t axis) {
  const StepAxis &own = group_.output().axes[axis];
  if (group_.nest.loop_over(axis) == nullptr) return void(ends_[axis] = extent_along(own));
  const Expr full = make_exact(Op::Add, {tile_start(axis), tile_extent(axis)});
  ends_[axis] = declare(kernel_.body, count_variable(edge_name(own, true)),
                        make(Op::Min, {full, extent_along(own)}));
}

Expr KernelBuilder::offset_in_memory(ArrayId array, const Exprs &indices) const {
  const auto home = plan_.homes.find(array);
  const std::span<const Var> origins =
      home == plan_.homes.end() ? std::span<const Var>() : plan_.buffers[home->second].origins;
  Expr offset;
  for (size_t axis = 0; axis < indices.size(); axis++) {
    Expr term = indices[axis];
    if (term && axis < origins.size() && origins[axis]) {
      if (is_integer_value(plan_.buffers[home->second].shape[axis], 1)) continue;
      term = make_exact(Op::Sub, {term, value_of(origins[axis])});
    }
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
  const Step &step = *group_.staging(array);
  Exprs subscripts;
  for (const StepAxis *axis : step.stored_axes()) {
    const Expr &index = indices[step.position_of(*axis)];
    if (step.ring == 0 || axis != group_.marched_axis(step)) {
      subscripts.push_back(axis->is_tiled() ? place(*axis, index) : plus(index, -axis->lo));
    } else if (step.ring > 1) {
      subscripts.push_back(std::has_single_bit(static_cast<uint64_t>(step.ring))
                               ? make(Op::BitAnd, {index, integer(step.ring - 1)})
                               : make(Op::Mod, {plus(index, -axis->first), integer(step.ring)}));
    }
  }
  return subscripts.empty() ? Exprs{integer(0)} : subscripts;
}

Remark KernelBuilder::introduce(const Step &step) const {
  if (step.arrays.empty() && &step != &group_.output()) return {};
  if (step.arrays.empty() && group_.has_grand_totals())
    return {{}, "Each thread takes its own points into its totals."};
  if (step.arrays.empty())
    return {{},
            fmt::format("Each thread reduces its own part of the {}.",
                        group_.runs_down() ? "column" : "row")};
  const Array &array = program()[step.arrays.back()];
  const std::string_view memory = target_.is_gpu ? "shared memory" : "a line buffer";
  if (step.is_queue)
    return {
        {},
        fmt::format("Each thread keeps its own points of the last {} slices of {} in registers.",
                    step.ring, array.name)};
  if (step.centre)
    return {{},
            fmt::format("Put one slice of {} in shared memory. Only its halo needs loading.",
                        array.name)};
  if (step.is_operand)
    return {{}, fmt::format("Bring this iteration's part of {} to shared memory.", array.name)};
  if (step.is_copy() && !target_.is_gpu && step.ring == 0 && step.axis(Role::Row) != nullptr)
    return {{}, fmt::format("Copy the tile's part of {}, with its border.", array.name)};
  if (step.source) {
    const StepAxis *column = step.axis(Role::Column);
    const bool is_for_order = step.is_transposed() || (column != nullptr && column->zoom > 0);
    return {{},
            fmt::format("Copy {} to {}{}.", program()[*step.source].name, memory,
                        !target_.is_gpu ? ""
                        : is_for_order  ? ", so that a warp loads whole rows"
                                        : ", so that each element is loaded once")};
  }
  if (step.initial) return {{}, fmt::format("Take this iteration's terms into {}.", array.name)};
  if (group_.is_staged(step)) {
    const auto placement = std::ranges::find(group_.placements, step.arrays[0], &Placement::array);
    return {array.comment,
            fmt::format("Keep {} in {}: {}.", array.name, memory, placement->reason)};
  }
  std::vector<std::string> names;
  names.reserve(step.arrays.size());
  for (const ArrayId id : step.arrays) names.push_back(program()[id].name);
  return {array.comment,
          group_.all_steps().size() == 1 ? "" : fmt::format("Write {}.", fmt::join(names, ", "))};
}

}  // namespace sluice
