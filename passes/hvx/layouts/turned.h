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

/// Defines a copy of `id` with its last two axes exchanged.
inline ArrayId add_transpose(Program &program, ArrayId id, Body &body) {
  // Only a read at the point itself is sure to stay a plain transpose.
  Array &source = program[id];
  const auto is_elsewhere = [&](const Expr &e) {
    return e->guards ||
           (is_read(e) && !e->args.empty() && !equal(e->args, values_of(source.indices)));
  };
  if (source.kind == Array::Kind::Stage && source.reason_to_store.empty() &&
      contains(source.definition, is_elsewhere))
    source.reason_to_store = "a loop along its rows needs it transposed";
  const ArrayId twin = program.add(with_axis_last(program, id, program[id].rank() - 2));
  body.push_back({Define{twin}, program[id].span});
  return twin;
}

}  // namespace sluice::hvx
