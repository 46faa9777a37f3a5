// Places along one row are mostly close together, so each vector looks its lanes up in a few
// others.
#include <llvm/ADT/STLExtras.h>

#include "passes/hvx/places/places.h"
#include "passes/tuning/hvx.h"

namespace sluice::hvx {

std::pair<Expr, Expr> Places::split_column(const Expr &load) {
  if (llvm::any_of(llvm::drop_end(load->args),
                   [&](const Expr &index) { return values_.varies(index); }))
    return {};
  const Access::Index column =
      without_border(load->args.back(), workspace_.program[load->array].shape.back());
  if (column.border.value_or(Op::ClampIndex) != Op::ClampIndex)
    return {load->args.back(), integer(0)};
  Linear rest = spelt_out(values_, column.base);
  Linear varying;
  std::erase_if(rest.terms, [&](const Linear::Term &term) {
    if (values_.varies(term.atom)) varying.terms.push_back(term);
    return values_.varies(term.atom);
  });
  return {to_wrapping_expr(varying), to_wrapping_expr(rest)};
}

Exprs Places::places_of(Selector &selector, const Expr &load, const Expr &columns) {
  const int bytes = workspace_.element_bytes(load->array);
  if (bytes < workspace_.unit) throw NeedsByteLanes();
  return remembered(tuple({columns, integer(bytes)}), !selector.is_in_loop(), [&] {
    const std::string &name = workspace_.program[load->array].name;
    const Lanes words = selector.writer.named(name + "_column", selector.select(columns, 4));
    const int64_t parts = bytes / workspace_.unit;
    const Linear left =
        linearize(frame_.count) - Linear::of(value_of(round_)) * workspace_.points();
    Exprs places;
    for (int64_t part = 0; part < parts; part++) {
      Expr count = to_exact_expr(left + (parts - 1 - part));
      if (parts > 1) count = make(Op::Div, {count, integer(parts)});
      Exprs args{integer(bytes), count};
      for (int64_t i = 0; i < 4; i++)
        args.push_back(words[static_cast<size_t>((part + parts * i) % std::ssize(words))]);
      places.push_back(declare_record(
          selector.writer.block(),
          part_name(name + "_places", static_cast<size_t>(part), static_cast<size_t>(parts)),
          "sl_hvx_places", intrinsic("sl_hvx_places_of", Type::Void, args)));
    }
    return places;
  });
}

void Places::prepare_for(Selector &selector, const Expr &reduction) {
  std::set<Var> inner;
  for_each_node(reduction, [&](const Expr &e) {
    if (binds_variables(e->op)) inner.insert(e->vars.begin(), e->vars.end());
    if (e->op != Op::Load || !values_.varies(e) || !can_resample(e)) return;
    const Expr columns = split_column(e).first;
    const bool changes =
        columns && contains(columns, [&](const Expr &node) {
          return is_read(node) || (node->op == Op::Variable && inner.contains(node->vars[0]));
        });
    if (columns && !changes && !pattern(columns)) places_of(selector, e, columns);
  });
  open_bands(reduction, inner);
}

bool Places::can_resample(const Expr &load) const {
  return workspace_.program[load->array].kind != Array::Kind::Table &&
         !workspace_.builder.writes_memory_of(load->array);
}

Lanes Places::resampled(Selector &selector, const Expr &load) {
  const auto [columns, shift] = can_resample(load) ? split_column(load) : std::pair<Expr, Expr>();
  if (!columns) return {};
  if (const std::optional<Pattern> known = pattern(columns)) {
    const auto [least, most] = std::ranges::minmax(known->offsets);
    if (most - least > most_stride_in_loop * workspace_.points()) return {};
  }
  const std::string &name = workspace_.program[load->array].name;
  const size_t last = load->args.size() - 1;
  const RowPlace place = place_of(workspace_, row_of(load, last), nullptr);
  Expr extent = workspace_.extent(load->array, last);
  if (!is_integer_value(place.exists, 1))
    extent = make(Op::Select, {place.exists, extent, integer(0)});
  const Expr row = declare_where_needed(
      selector, name + "_row", "sl_hvx_samples",
      tuple({place.address, extent, integer(workspace_.element_bytes(load->array))}));
  Lanes lanes;
  for (const Expr &places : places_of(selector, load, columns))
    lanes.push_back(intrinsic("sl_hvx_resample", Type::Vector,
                              {row, places, selector.scalar(name + "_shift", shift)}));
  workspace_.vector_stages[selector.writer.subject.stage].instructions.insert("vlut32or");
  return selector.writer.named(name + "_picked", lanes);
}

}  // namespace sluice::hvx
