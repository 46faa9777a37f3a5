// Copies of arrays with another axis last, which is where vectors run.
#pragma once

#include "ir/program.h"

namespace sluice::hvx {

/// `items`, with the one at `axis` moved to the end.
template <class Item>
std::vector<Item> with_item_last(std::vector<Item> items, size_t axis) {
  if (axis < items.size()) {
    const auto moved = items.begin() + static_cast<ptrdiff_t>(axis);
    std::rotate(moved, moved + 1, items.end());
  }
  return items;
}

/// A stage that is stored, and that holds what `id` does.
inline Array with_axis_last(const Program &program, ArrayId id, size_t axis) {
  const Array &source = program[id];
  std::vector<Var> indices =
      source.indices.empty() ? implicit_indices(source.rank()) : source.indices;
  for (Var &index : indices)
    index = source.is_shapeless()
                ? make_var(index->name, Type::I32)
                : make_var(index->name, Type::I32, {0, max_extent + extent_slack});
  return {.name = source.name + "_turned",
          .type = source.type,
          .shape = with_item_last(source.shape, axis),
          .borders = with_item_last(source.borders, axis),
          .indices = with_item_last(indices, axis),
          .definition = read(id, source.type, values_of(indices)),
          .reason_to_store = "it is transposed, for the sake of vectors",
          .span = source.span,
          .range = source.range,
          .region = with_item_last(source.region, axis),
          .needed_by = source.needed_by};
}

}  // namespace sluice::hvx
