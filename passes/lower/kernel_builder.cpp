#include "passes/lower/kernel_builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/Path.h>

#include "ir/linear.h"
#include "ir/value_ranges.h"
#include "passes/analysis/footprint.h"
#include "passes/gpu/atomics.h"
#include "passes/gpu/lower_recurrence.h"
#include "passes/lower/flatten.h"
#include "passes/lower/long_sums.h"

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

void add_term(const RowTotal &total, const Expr &term, const Var &position, Block &block) {
  const Expr own = value_of(total.var);
  if (total.reduction == Reduction::Sum && own->type == Type::F32 &&
      position->range.hi >= most_plain_terms) {
    block.emplace_back(Assign{own, accumulate(own, term)});
    return;
  }
  if (!total.best) {
    block.emplace_back(Assign{own, make(combiner_of(total.reduction), {own, term})});
    return;
  }
  const Expr best = value_of(total.best);
  const Expr candidate = declare(block, make_var("candidate", term->type), term);
  block.emplace_back(If{beats(total.reduction, candidate, best),
                        {Assign{best, candidate}, Assign{own, value_of(position)}}});
}

/// Takes the constants that are the same for every channel out of `block`.
Block take_shared_values(Block &block, const Step &step) {
  std::vector<Var> varying;
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Fixed) varying.push_back(axis.var);
  }
  Block shared;
  Block remarks;
  for (Statement &statement : std::exchange(block, {})) {
    const auto *declaration = std::get_if<Declare>(&statement);
    const bool is_shared = declaration != nullptr && !declaration->what.is_writable &&
                           std::ranges::none_of(varying, [&](const Var &var) {
                             return uses(declaration->value, var);
                           });
    if (declaration != nullptr && !is_shared) varying.push_back(declaration->what.var);
    remarks.push_back(std::move(statement));
    if (!std::holds_alternative<Remark>(remarks.back()))
      llvm::append_range(is_shared ? shared : block, std::exchange(remarks, {}));
  }
  return shared;
}

/// The one that the file is named for, or else its first.
const std::string &main_pipeline_of(const Module &module) {
  for (const LoweredPipeline &lowered : module.pipelines) {
    const Pipeline &pipeline = lowered.pipeline;
    if (llvm::sys::path::stem(pipeline.span.file->path) == pipeline.name) return pipeline.name;
  }
  return module.pipelines.front().pipeline.name;
}

/// For a count of tiles, which is a plain extent or one that is divided by the tile's.
bool is_always_one(const Expr &count) {
  if (count->op != Op::Intrinsic || count->name != "ceil_div") return is_integer_value(count, 1);
  const int64_t extent = as_integer(count->args[0]).value_or(0);
  return extent > 0 && extent <= linearize(count->args[1]).range().lo;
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

Block in_rounds(const Group &group, Block body) {
  for (const ReductionRange &round : llvm::reverse(group.rounds))
    body = {For{round.var, round.start, round.end, next_value(round.var, round.end, round.step),
                std::move(body)}};
  return body;
}

KernelBuilder::KernelBuilder(Module &module, const LoweredPipeline &lowered, size_t group,
                             const Target &target)
    : module_(module),
      plan_(lowered.plan),
      group_(plan_.groups[group]),
      target_(group_.runs_on(target)),
      kernel_{.name = group_.name, .group = group},
      pipeline_name_(lowered.pipeline.name),
      constant_prefix_(pipeline_name_ == main_pipeline_of(module) ? "" : pipeline_name_ + "_") {
  const auto &tables = group_.is_on_host ? module.host_tables : module.tables;
  memory_.insert(tables.begin(), tables.end());
  // Every buffer is a parameter, until tidying drops those that are not used.
  for (size_t i = 0; i < plan_.buffers.size(); i++) add_memory(i);
  add_entry_values(lowered);
  for_each_node(tuple(group_.expressions()), [&](const Expr &e) {
    for (const Var &var : e->vars) source_names_.insert(var->name);
    if (e->op == Op::Load) source_names_.insert(program()[e->array].name);
  });
  for (const ArrayId id : group_.written()) source_names_.insert(program()[id].name);
}

std::string KernelBuilder::edge_name(const std::string &edge) const {
  const bool is_any_taken =
      std::ranges::any_of(std::array{"left", "top", "right", "bottom"},
                          [&](const char *name) { return source_names_.contains(name); });
  return is_any_taken ? "tile_" + edge : edge;
}

void KernelBuilder::set_threads(int64_t count) {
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
  for (const Pool &pool : pools_of(program(), group_, target_)) {
    if (pool.steps.size() == 1) continue;
    const Var var = make_var(program()[pool.steps[0]->arrays[0]].name + "_pool", pool.storage);
    kernel_.body.emplace_back(Declare{{.var = var,
                                       .dimensions = {integer(pool.bytes / bytes_of(pool.storage))},
                                       .is_writable = true,
                                       .space = Space::Shared,
                                       .is_aligned = true}});
    for (const Step *step : pool.steps) pools_[step] = var;
  }
  int64_t scratch_bytes = 0;
  for (const Step &step : llvm::drop_end(group_.steps)) add_staging(step, scratch_bytes);
  for (const RowStage &stage : group_.row_stages) {
    const Array &array = program()[stage.result.arrays[0]];
    staging_[stage.result.arrays[0]] = {
        .var = make_var("row_" + array.name, array.storage_type(), array.range),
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

Expr KernelBuilder::staged_extent(const Step &step, const StepAxis &axis) {
  const Linear zoomed = zoomed_along(axis, tile_extent(axis.role));
  if (axis.role == Role::Row) return to_exact_expr(zoomed + axis.halo());
  return to_exact_expr(zoomed + (target_.is_gpu ? step.width - axis.zoomed(group_.tile_width)
                                                : row_padding(step, target_)));
}

bool KernelBuilder::writes_memory_of(ArrayId array) const {
  const auto home = plan_.homes.find(array);
  return home != plan_.homes.end() && std::ranges::any_of(group_.written(), [&](ArrayId id) {
           return plan_.homes.at(id) == home->second;
         });
}

void KernelBuilder::add_memory(size_t index) {
  const Buffer &buffer = plan_.buffers[index];
  Declaration data{.var = make_var(buffer.name, buffer.type, buffer.range),
                   .is_pointer = true,
                   .space = Space::Global};
  Exprs strides;
  for (size_t axis = 0; axis + 1 < buffer.shape.size(); axis++)
    strides.push_back(value_of(
        make_var(buffer.name + "_" + stride_name(buffer.shape, axis), target_.offset_type)));
  for (const auto &[id, home] : plan_.homes) {
    if (home != index) continue;
    memory_[id] = data.var;
    strides_[id] = strides;
    data.is_writable = writes_memory_of(id);
  }
  kernel_.parameters.push_back({data, Source::Data, index});
  for (size_t axis = 0; axis < strides.size(); axis++)
    kernel_.parameters.push_back({{strides[axis]->vars[0]},
                                  Source::Stride,
                                  index,
                                  axis,
                                  channels_from(buffer.shape, axis + 1)});
}

/// The pipeline's own come first, in its order.
void KernelBuilder::add_entry_values(const LoweredPipeline &lowered) {
  std::vector<Var> vars;
  for (const Parameter &parameter : lowered.pipeline.parameters) {
    if (parameter.scalar) vars.push_back(parameter.scalar);
  }
  for (const Size &size : lowered.pipeline.sizes) vars.push_back(size.var);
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
  if (!pools_.contains(&step)) return void(kernel_.body.emplace_back(Declare{what}));
  what.is_pointer = true;
  what.is_aligned = false;
  what.dimensions.erase(what.dimensions.begin());
  kernel_.body.emplace_back(Declare{what, address(pools_.at(&step), {integer(0)})});
}

void KernelBuilder::add_staging(const Step &step, int64_t &scratch_bytes) {
  const Array &array = program()[step.arrays[0]];
  const Type storage = array.storage_type();
  Declaration what{
      .var = make_var(array.name + (target_.is_gpu ? "_tile" : "_lines"), storage, array.range),
      .is_writable = true,
      .space = target_.is_gpu ? Space::Shared : Space::Private};
  if (target_.is_gpu && step.initial) {
    const int64_t runs = group_.tile_height * group_.tile_width / step.run;
    const Expr turns = turns_for(runs);
    staging_[step.arrays[0]] = {
        .var = make_var(array.name, storage, array.range),
        .dimensions = {step.run == 1 ? turns
                                     : fold(make_exact(Op::Mul, {turns, integer(step.run)}))},
        .is_writable = true};
    return;
  }
  for (const StepAxis &axis : step.axes) {
    if (axis.role == Role::Fixed) what.dimensions.push_back(integer(axis.halo() + 1));
  }
  if (const StepAxis *row = step.axis(Role::Row);
      row != nullptr && (target_.is_gpu || step.live_rows > 1)) {
    what.dimensions.push_back(target_.is_gpu ? staged_extent(step, *row)
                                             : integer(ring_rows(step)));
  }
  if (const StepAxis *column = step.axis(Role::Column)) {
    what.dimensions.push_back(staged_extent(step, *column));
    const auto has_runs = [](const Step &each) { return each.run > 1; };
    what.is_aligned =
        target_.is_plain_c() || (target_.is_gpu && std::ranges::any_of(group_.steps, has_runs));
  }
  staging_[step.arrays[0]] = what;
  if (!target_.selects_vectors) return declare_tile(step, what);
  // A DSP thread's stack is small, so line buffers are in the context.
  what.is_pointer = true;
  what.dimensions.erase(what.dimensions.begin());
  kernel_.parameters.push_back(
      {.what = what, .source = Source::LineBuffer, .offset = scratch_bytes});
  scratch_bytes += staged_bytes(step, storage, target_, group_.tile_height, group_.tile_width);
}

Expr KernelBuilder::named_constant(const std::string &name, int64_t value,
                                   std::optional<int64_t> least) {
  const std::string shared = constant_prefix_ + name;
  std::string unique = shared;
  for (const auto &[var, known] : module_.constants) {
    if (var->name == shared && known != value)
      unique = constant_prefix_ + group_.name.substr(pipeline_name_.size() + 1) + "_" + name;
    if (var->name == unique && known == value) return value_of(var);
  }
  module_.constants.push_back(
      {make_var(unique, Type::I32, Range::between(least.value_or(value), value)), value});
  return value_of(module_.constants.back().var);
}

Expr KernelBuilder::tile_extent(Role role) {
  return named_constant(lies_across(role) ? "tile_width" : "tile_height",
                        role == Role::Row ? group_.tile_height : group_.tile_width);
}

bool KernelBuilder::lies_across(Role role) const {
  return (role == Role::Column) != (group_.runs_down || steps_across_rows(program(), group_));
}

Expr KernelBuilder::tiles_along(const StepAxis &axis, const Expr &rows) {
  const Expr &extent = group_.domain[axis.along];
  if (axis.role == Role::Outer) return extent;
  return intrinsic("ceil_div", Type::I32,
                   {extent, axis.role == Role::Row && rows ? rows : tile_extent(axis.role)});
}

Expr KernelBuilder::tile_count(const Expr &rows) {
  Expr count;
  for (const StepAxis &axis : group_.output().axes) {
    if (axis.role == Role::Fixed && is_integer_value(group_.domain[axis.along], 0))
      return integer(0, Type::I64);
    const bool is_whole = axis.role == Role::Column && group_.takes_whole_rows();
    if (axis.role == Role::Fixed || (is_whole && !group_.spans_rows)) continue;
    const Expr along =
        is_whole ? fold(make(Op::Min, {extent_along(axis), integer(1)})) : tiles_along(axis, rows);
    if (is_always_one(along)) continue;
    count = count ? make_exact(Op::Mul, {count, cast(Type::I64, along)}) : cast(Type::I64, along);
  }
  return count ? count : integer(1, Type::I64);
}

void KernelBuilder::locate_tile(Expr tile, const Expr &rows) {
  kernel_.tiles = tile_count(rows);
  // Tiles are numbered across, then down, then along the outer axes.
  std::vector<const StepAxis *> axes;
  for (const Role role : {Role::Column, Role::Row, Role::Outer}) {
    for (const StepAxis &axis : llvm::reverse(group_.output().axes)) {
      if (axis.role == role) axes.push_back(&axis);
    }
  }
  for (const StepAxis *each : axes) {
    const StepAxis &axis = *each;
    if (axis.role == Role::Column && group_.takes_whole_rows()) {
      starts_[axis.role] = group_.spans_rows
                               ? integer(0)
                               : value_of(make_var(edge_name("left"), Type::I32, axis.var->range));
      continue;
    }
    const Expr count = tiles_along(axis, rows);
    Expr place = tile;
    if (each != axes.back()) {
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
      const Var start =
          make_var(edge_name(lies_across(axis.role) ? "left" : "top"), Type::I32, axis.var->range);
      starts_[axis.role] = declare(kernel_.body, start,
                                   make_exact(Op::Mul, {cast(Type::I32, place), count->args[1]}));
    }
  }
}

void KernelBuilder::locate_strip() {
  const Var tile = count_variable("tile", target_.offset_type);
  kernel_.parameters.push_back({{tile}, Source::Tile});
  locate_tile(value_of(tile));
  // Points of a scatter may meet at one element.
  kernel_.is_serial =
      !group_.owns_targets && group_.private_bins == 0 &&
      contains(group_.output().value, [](const Expr &e) { return e->op == Op::Scatter; });
}

Expr KernelBuilder::declare_end(Role role) {
  if (role == Role::Column && group_.spans_rows) return extent_along(*group_.output().axis(role));
  const Expr full = make_exact(Op::Add, {tile_start(role), tile_extent(role)});
  return declare(kernel_.body, count_variable(edge_name(role == Role::Row ? "bottom" : "right")),
                 make(Op::Min, {full, extent_along(*group_.output().axis(role))}));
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
  if (step.arrays.empty() && &step != &group_.output()) return {};
  if (step.arrays.empty())
    return {{},
            fmt::format("Each thread reduces its own part of the {}.",
                        group_.runs_down ? "column" : "row")};
  const Array &array = program()[step.arrays.back()];
  const std::string_view memory = target_.is_gpu ? "shared memory" : "a line buffer";
  if (step.is_copy && step.holds_tile)
    return {{}, fmt::format("Copy what the rounds read of {}, with its border.", array.name)};
  if (step.is_copy) return {{}, fmt::format("Copy {} to {}.", array.name, memory)};
  if (step.initial) return {{}, fmt::format("Take this round's terms into {}.", array.name)};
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

void KernelBuilder::add_results(const Step &step, Exprs results, Block &block) const {
  // In place, an output's store could change what a later result reads.
  for (size_t i = 1; i < results.size() && !step.arrays.empty(); i++) {
    if (!contains(results[i],
                  [&](const Expr &e) { return e->op == Op::Load && writes_memory_of(e->array); }))
      continue;
    const std::string name =
        i < step.arrays.size() ? "new_" + program()[step.arrays[i]].name : "term";
    results[i] = declare(block, Ranges(program()).variable_for(name, results[i]), results[i]);
  }
  for (const auto &[i, result] : llvm::enumerate(results)) {
    if (i >= step.arrays.size()) {
      add_term(totals_of(step)[i - step.arrays.size()], result, step.axes.back().var, block);
    } else if (const ArrayId id = step.arrays[i]; group_.gathered.contains(id)) {
      block.emplace_back(
          Evaluate{with_array(store(Op::Scatter, {}, result, group_.gathered.at(id)), id)});
    } else {
      block.emplace_back(Assign{read(id, result->type, point_of(step), Op::Load), result});
    }
  }
}

std::span<const RowTotal> KernelBuilder::totals_of(const Step &step) const {
  for (const RowStage &stage : group_.row_stages) {
    if (&step == &stage.terms) return stage.totals;
  }
  return &step == &group_.output() ? group_.totals : std::span<const RowTotal>();
}

Block KernelBuilder::compute_element(const Step &step, const Expr &value,
                                     const Rewriter &locate) const {
  Block block;
  if (group_.is_staged(step)) {
    const Expr flat = flatten(program(), value, block, lower_reduction);
    block.emplace_back(Assign{read(step.arrays[0], flat->type, point_of(step)), flat});
  } else if (group_.update) {
    flatten_recurrence(program(), value, block);
  } else {
    add_results(step, flatten(program(), value, block, lower_reduction)->args, block);
  }
  expand_stores(*this, block);
  rewrite_expressions(block, locate);
  // What is stored may be narrower than what was computed.
  for (Statement &statement : block) {
    auto *assign = std::get_if<Assign>(&statement);
    if (assign == nullptr || assign->target->op != Op::Cast) continue;
    assign->target = Expr(assign->target->args[0]);
    assign->value = cast(assign->target->type, assign->value);
  }
  return block;
}

Block KernelBuilder::compute_point(const Step &step, const Expr &value,
                                   const Rewriter &locate) const {
  Block block = compute_element(step, value, locate);
  if (step.axis(Role::Fixed) == nullptr) return block;
  Block shared = target_.selects_vectors ? Block() : take_shared_values(block, step);
  for (const StepAxis &axis : llvm::reverse(step.axes)) {
    if (axis.role != Role::Fixed) continue;
    For loop = counted_loop(axis.var, integer(axis.lo), integer(axis.hi + 1), std::move(block));
    loop.hint = For::Hint::Unroll;
    block = {std::move(loop)};
  }
  llvm::append_range(shared, block);
  return shared;
}

}  // namespace sluice
