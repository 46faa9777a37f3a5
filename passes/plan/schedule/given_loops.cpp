#include "passes/plan/schedule/given_loops.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <numeric>

#include "ir/sorting.h"

namespace sluice {
namespace {

using Kind = Directive::Kind;
using Role = StepAxis::Role;

/// Whether `array` reads what the line names, itself or through stages that have no shape.
bool reads_named(const Program &program, const Array &array, const Directive &line,
                 std::set<ArrayId> &seen) {
  return std::ranges::any_of(arrays_read_by(program, array.definition), [&](ArrayId id) {
    const Array &source = program[id];
    return line.array.names(source) || (source.is_shapeless() && seen.insert(id).second &&
                                        reads_named(program, source, line, seen));
  });
}

/// A ring makes the kernels that read it march.
bool holds_for(const Program &program, const Directive &line, const Array &array) {
  if (line.kind != Kind::Ring) return line.array.names(array);
  std::set<ArrayId> seen;
  return line.kernel.text.empty() ? array.definition && reads_named(program, array, line, seen)
                                  : line.kernel.names(array);
}

void check_limits(const Span &line, const Group &group, const Target &target) {
  const auto rows = static_cast<uint64_t>(group.tile_height());
  if (group.nest.shares_rows() && (!std::has_single_bit(rows) || rows > gpu_block_threads))
    throw refusal_at(line, fmt::format("the {0} threads of a block share its reductions, so it "
                                       "takes 1, 2, 4 and so on up to {0}",
                                       gpu_block_threads));
  if (target.selects_vectors && group.is_given(Role::Column) &&
      group.tile_width() % hvx_vector_bytes != 0)
    throw refusal_at(line,
                     fmt::format("on hvx, a tile's width is a multiple of {}", hvx_vector_bytes));
  constexpr int64_t most_points = 1 << 24;
  if (target.is_gpu && group.tile_points() > most_points)
    throw refusal_at(line, fmt::format("a block's tile has at most {} points", most_points));
}

}  // namespace

const Directive *line_in(const Program &program, const Schedule &schedule, Kind kind,
                         const Array &array, const Group &group) {
  const auto found = std::ranges::find_if(schedule, [&](const Directive &line) {
    return line.kind == kind && line.array.names(array) &&
           (line.kernel.text.empty() || std::ranges::any_of(group.written(), [&](ArrayId id) {
              return line.kernel.names(program[id]);
            }));
  });
  return found == schedule.end() ? nullptr : &*found;
}

const Directive *staging_line(const Program &program, const Schedule &schedule, const Array &array,
                              const Group &group) {
  const Directive *line = line_in(program, schedule, Kind::Stage, array, group);
  return line != nullptr ? line : line_in(program, schedule, Kind::Ring, array, group);
}

std::vector<const Step *> steps_holding(const Program &program, const Group &group,
                                        const ArrayName &name) {
  std::vector<const Step *> steps;
  for (const Step &step : llvm::drop_end(group.steps)) {
    if (name.names(program[step.source.value_or(step.arrays[0])])) steps.push_back(&step);
  }
  return steps;
}

bool shapes_loops(const Schedule &schedule, const Array &array) {
  return std::ranges::any_of(schedule, [&](const Directive &line) {
    if (line.kind == Kind::Stage || line.kind == Kind::Ring || !line.array.names(array))
      return false;
    const size_t tiled = line.kind == Kind::Tile ? std::min<size_t>(array.indices.size(), 2) : 0;
    return llvm::any_of(llvm::drop_end(array.indices, tiled),
                        [&](const Var &index) { return line.axis(index->name) != nullptr; });
  });
}

bool has_natural_order(const Group &group) {
  const Step &output = group.output();
  return std::ranges::is_sorted(output.axes, {}, &StepAxis::role) &&
         output.axis(Role::Plane) == nullptr && group.nest.march() == nullptr;
}

GivenAxis given_axis(const Program &program, const Schedule &schedule, const Array &array,
                     const std::string &index, const Target &target) {
  GivenAxis given;
  for (const Directive &line : schedule) {
    const Directive::Axis *axis = line.axis(index);
    if (axis == nullptr || !holds_for(program, line, array)) continue;
    const bool is_parallel =
        axis->mapping == Mapping::Blocks || (axis->mapping == Mapping::Threads && !target.is_gpu);
    if (line.kind == Kind::Tile || (line.kind == Kind::Map && is_parallel)) {
      given.tile = &line;
      given.tile_extent = std::max<int64_t>(axis->extent, 1);
    } else if (line.kind == Kind::Split || line.kind == Kind::Registers) {
      given.split = &line;
      given.share = axis->extent;
    } else if (line.kind == Kind::Map) {
      given.map = &line;
      given.mapping = axis->mapping;
    } else if (line.kind == Kind::March || line.kind == Kind::Ring) {
      given.march = &line;
    }
  }
  return given;
}

GivenAxis given_axis(const Program &program, const Schedule &schedule, const Group &group,
                     Role role, const Target &target) {
  const StepAxis *axis = group.output().axis(role);
  for (const ArrayId id : axis != nullptr ? group.written() : std::vector<ArrayId>()) {
    const Array &array = program[id];
    const Var &index = array.kind == Array::Kind::Stage && axis->along < array.indices.size()
                           ? array.indices[axis->along]
                           : axis->var;
    const GivenAxis given = given_axis(program, schedule, array, index->name, target);
    if (given.split != nullptr || given.map != nullptr) return given;
  }
  return {};
}

const Directive *line_for_kernel(const Program &program, const Schedule &schedule, Kind kind,
                                 const Group &group) {
  for (const ArrayId id : group.written()) {
    if (const Directive *line = directive_for(schedule, kind, program[id])) return line;
  }
  return nullptr;
}

const StepAxis *axis_named(const Group &group, const Array &array, const std::string &name) {
  const std::vector<StepAxis> &axes = group.output().axes;
  // A kernel that several outputs share has the names of only one.
  const auto index = static_cast<size_t>(std::ranges::find(array.indices, name, &Variable::name) -
                                         array.indices.begin());
  if (array.kind == Array::Kind::Stage && index < array.indices.size()) return &axes[index];
  const auto axis =
      std::ranges::find_if(axes, [&](const StepAxis &each) { return each.var->name == name; });
  return axis == axes.end() ? nullptr : &*axis;
}

std::vector<size_t> loop_order(const Schedule &schedule, const Array &array,
                               const std::vector<Var> &indices) {
  std::vector<size_t> order(indices.size());
  std::iota(order.begin(), order.end(), 0);
  const auto position_of = [&](const Directive::Axis &axis) {
    return static_cast<size_t>(std::ranges::find(indices, axis.name, &Variable::name) -
                               indices.begin());
  };
  for (const Directive &line : schedule) {
    if (line.kind != Kind::Reorder || !line.array.names(array)) continue;
    std::vector<size_t> named;
    for (const Directive::Axis &axis : line.axes) {
      if (position_of(axis) < indices.size()) named.push_back(position_of(axis));
    }
    auto next = named.begin();
    for (size_t &position : order) {
      if (llvm::is_contained(named, position)) position = *next++;
    }
  }
  // An index that is staged one value at a time goes outside the tile, lanes go inside all but
  // unrolled loops, and those go last.
  std::vector<int> depths(indices.size());
  for (const Directive &line : schedule) {
    for (const Directive::Axis &axis : line.axes) {
      if (position_of(axis) == indices.size()) continue;
      if (line.kind == Kind::Stage && indices.size() > 2) depths[position_of(axis)] = -1;
      if (line.kind == Kind::Map && line.array.names(array))
        depths[position_of(axis)] = axis.mapping == Mapping::Unrolled ? 2
                                    : axis.mapping == Mapping::Lanes  ? 1
                                                                      : 0;
    }
  }
  sort_by(order, [&](size_t along) { return depths[along]; });
  return order;
}

void take_given_tile(const Program &program, const Schedule &schedule, const Array &array,
                     const Target &target, Group &group) {
  for (const StepAxis &axis : group.output().axes) {
    const Var &index = array.kind == Array::Kind::Stage && axis.along < array.indices.size()
                           ? array.indices[axis.along]
                           : axis.var;
    const GivenAxis given = given_axis(program, schedule, array, index->name, target);
    NestLoop *loop = group.nest.loop_over(axis.along);
    if (given.tile == nullptr || !axis.is_tiled() || loop == nullptr) continue;
    if (loop->is_given() && loop->step != given.tile_extent)
      throw given.tile->refusal(fmt::format("{} shares its kernel with {}, which has another tile",
                                            array.name, program[group.result].name));
    loop->step = given.tile_extent;
    loop->given = given.tile->span;
  }
  if (const Span line = group.given_tile(); line.file != nullptr) check_limits(line, group, target);
}

}  // namespace sluice
