#include "passes/plan/given_loops.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <numeric>

namespace sluice {
namespace {

using Role = StepAxis::Role;

const StepAxis *axis_named(const Group &group, const Array &array, const std::string &name) {
  const std::vector<StepAxis> &axes = group.output().axes;
  // A kernel that several outputs share has the names of only one.
  const auto index = std::ranges::find(array.indices, name, &Variable::name);
  if (index != array.indices.end())
    return &axes[static_cast<size_t>(index - array.indices.begin())];
  const auto axis =
      std::ranges::find_if(axes, [&](const StepAxis &each) { return each.var->name == name; });
  return axis == axes.end() ? nullptr : &*axis;
}

void check_limits(const Directive &line, const Group &group, const Target &target) {
  const auto rows = static_cast<uint64_t>(group.tile_height);
  if (group.takes_whole_rows() && (!std::has_single_bit(rows) || rows > gpu_block_threads))
    throw line.refusal(fmt::format(
        "the {0} threads of a block share its reductions, so it takes 1, 2, 4 and so on up to {0}",
        gpu_block_threads));
  if (target.selects_vectors && group.tile_width % hvx_vector_bytes != 0)
    throw line.refusal(fmt::format("on hvx, a tile's width is a multiple of {}", hvx_vector_bytes));
  constexpr int64_t most_points = 1 << 24;
  if (target.is_gpu && group.tile_height * group.tile_width > most_points)
    throw line.refusal(fmt::format("a block's tile has at most {} points", most_points));
}

}  // namespace

std::vector<size_t> loop_order(const Schedule &schedule, const std::string &array,
                               const std::vector<Var> &indices) {
  std::vector<size_t> order(indices.size());
  std::iota(order.begin(), order.end(), 0);
  const auto position_of = [&](const Directive::Axis &axis) {
    return static_cast<size_t>(std::ranges::find(indices, axis.name, &Variable::name) -
                               indices.begin());
  };
  if (const Directive *line = directive_for(schedule, Directive::Kind::Reorder, array)) {
    std::vector<size_t> named;
    for (const Directive::Axis &axis : line->axes) {
      if (position_of(axis) < indices.size()) named.push_back(position_of(axis));
    }
    auto next = named.begin();
    for (size_t &position : order) {
      if (llvm::is_contained(named, position)) position = *next++;
    }
  }
  return order;
}

bool has_natural_order(const Group &group) {
  return std::ranges::is_sorted(group.output().axes, {}, &StepAxis::role);
}

void take_given_tile(const Schedule &schedule, const Array &array, const Target &target,
                     Group &group) {
  const Directive *line = directive_for(schedule, Directive::Kind::Tile, array.name);
  if (line == nullptr) return;
  const std::pair before(group.tile_height, group.tile_width);
  bool has_any = line->axes.empty();
  for (const Directive::Axis &given : line->axes) {
    const StepAxis *axis = axis_named(group, array, given.name);
    // The line stands for every assignment, and this one may not have the axis.
    if (axis == nullptr) continue;
    has_any = true;
    if (axis->is_tiled()) {
      (axis->role == Role::Row ? group.tile_height : group.tile_width) = given.extent;
    } else if (given.extent != axis->halo() + 1) {
      throw line->refusal(fmt::format(
          "a tile spans only its kernel's two innermost loops, so it takes {} of {}; `reorder` "
          "chooses those loops",
          axis->halo() + 1, given.name));
    }
  }
  if (!has_any) return;
  if (group.given_tile && before != std::pair(group.tile_height, group.tile_width))
    throw line->refusal(fmt::format("{} shares its kernel with {}, which has another tile",
                                    array.name, group.given_tile->array));
  check_limits(*line, group, target);
  group.given_tile = *line;
}

}  // namespace sluice
