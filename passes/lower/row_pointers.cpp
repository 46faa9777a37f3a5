#include "passes/lower/row_pointers.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <utility>

#include "ir/linear.h"
#include "ir/sorting.h"
#include "passes/analysis/footprint.h"

namespace sluice {

constexpr int64_t most_copied_elements = 32;

Expr RowPointers::locate(const Expr &e, bool is_guarded) {
  Exprs args;
  for (const Expr &arg : e->args)
    args.push_back(locate(arg, is_guarded || (e->guards && !args.empty())));
  Expr located = with_args(e, std::move(args));
  if (e->op == Op::Load) return cast(e->type, in_memory(located, is_guarded));
  return e->op == Op::Read ? cast(e->type, in_line_buffer(located)) : located;
}

bool RowPointers::is_fixed(const Expr &index) const {
  if (!invariants_.include(index)) return false;
  if (!contains(index, [](const Expr &node) { return node->op == Op::Element; })) return true;
  // It is read early, so nothing may guard it or change it.
  return builder_.target().is_plain_c() && !builder_.group().is_update &&
         !contains(step_.value, [](const Expr &node) { return node->guards; });
}

Var RowPointers::pointer_to(const Expr &start, const Expr &access, const Exprs &row_indices,
                            Type type) {
  const Var &base = start->vars[0];
  if (type == base->type && start->args.size() == 1 && is_integer_value(start->args[0], 0))
    return base;
  for (const auto &[known, pointer] : pointers_) {
    if (equal(known, start) && pointer->type == type) return pointer;
  }
  const Array &array = builder_.program()[access->array];
  const std::string name = (access->op == Op::Load ? base->name + "_row" : array.name + "_line") +
                           position_suffix(step_, row_indices);
  const Var pointer = make_var(name, type, array.range, base->array);
  const bool is_written = access->op == Op::Load ? builder_.writes_memory_of(access->array)
                                                 : llvm::is_contained(step_.arrays, access->array);
  block_.emplace_back(
      Declare{{.var = pointer, .is_pointer = true, .is_writable = is_written}, start});
  return pointers_.emplace_back(start, pointer).second;
}

Expr RowPointers::in_local_copy(const Expr &load) {
  const Array &array = builder_.program()[load->array];
  Invariants alike = invariants_;
  for (const StepAxis &axis : step_.axes) {
    if (axis.role == StepAxis::Role::Fixed) alike.add(axis.var);
  }
  int64_t elements = 1;
  for (const Expr &extent : array.shape)
    elements = std::min(elements * as_integer(extent).value_or(max_extent), max_extent);
  if (elements < 2 || elements > most_copied_elements || array.kind == Array::Kind::Table ||
      builder_.writes_memory_of(load->array) || builder_.plan().buffer_of(load->array).strips ||
      !alike.include(load))
    return nullptr;
  Var &copy = copies_[load->array];
  if (!copy) {
    copy = renamed(builder_.memory_of(load->array), array.name + "_copy");
    std::vector<Var> counters;
    for (const auto &[index, extent] : llvm::zip(implicit_indices(array.rank()), array.shape))
      counters.push_back(make_counter(array.name + "_" + index->name, 0,
                                      static_cast<int64_t>(extent->value.integer) - 1));
    Block fill{Assign{element(copy, values_of(counters)),
                      builder_.element_in_memory(load->array, values_of(counters))}};
    for (size_t axis = counters.size(); axis-- > 0;)
      fill = {counted_loop(counters[axis], integer(0), array.shape[axis], std::move(fill))};
    block_.emplace_back(Declare{{.var = copy, .dimensions = array.shape, .is_writable = true}});
    llvm::append_range(block_, fill);
  }
  return element(copy, load->args);
}

Expr RowPointers::in_memory(const Expr &load, bool is_guarded) {
  if (Expr copied = copies_small_arrays_ ? in_local_copy(load) : nullptr) return copied;

  // A pointer to a row that a guard keeps from being read might be outside the array.
  if (is_guarded || load->args.empty() ||
      builder_.program()[load->array].kind == Array::Kind::Table)
    return builder_.element_in_memory(load->array, load->args);
  Exprs row(load->args.size());
  Exprs rest = load->args;
  // Clang would do this itself, but then forget that it cannot wrap, and load lane by lane.
  for (Expr &index : rest) {
    const Linear sum = linearize(index);
    if (index->exact && sum.terms.size() == 1 && sum.terms[0].factor > 1 &&
        sum.terms[0].atom->op == Op::Variable && sum.constant > -farthest_offset &&
        sum.constant < farthest_offset)
      index = to_exact_expr(sum);
  }

  for (size_t axis = 0; axis + 1 < rest.size(); axis++) {
    if (is_fixed(rest[axis])) {
      row[axis] = std::exchange(rest[axis], nullptr);
    } else if (!builder_.target().is_plain_c()) {
      break;
    }
  }
  const Var &base = builder_.memory_of(load->array);
  const Expr start = address(base, {builder_.offset_in_memory(load->array, row)});
  std::erase(row, nullptr);
  return element(pointer_to(start, load, row, base->type),
                 {builder_.offset_in_memory(load->array, rest)});
}

Exprs RowPointers::line_subscripts(const Expr &read) const {
  return builder_.staged_subscripts(
      read->array, read->args, [&](const StepAxis &staged, const Expr &index) {
        // As `x - left + i`: the point's place, and then the way from there.
        Linear place = linearize(index) - zoomed_along(staged, builder_.tile_start(staged.along));
        sort_by(place.terms, [](const Linear::Term &term) {
          return term.atom->op == Op::Variable && term.atom->vars[0]->is_counter;
        });
        return to_exact_expr(place - staged.lo);
      });
}

Expr RowPointers::in_line_buffer(const Expr &read) {
  const Exprs subscripts = line_subscripts(read);
  const Var &lines = builder_.staging_of(read->array).var;
  if (step_.axis(StepAxis::Role::Column) == nullptr ||
      !std::all_of(subscripts.begin(), subscripts.end() - 1,
                   [&](const Expr &index) { return is_fixed(index); }))
    return element(lines, subscripts);
  return element(row_of(read, lines->type), {subscripts.back()});
}

Var RowPointers::row_of(const Expr &access, Type type) {
  if (access->op == Op::Load) return in_memory(access, false)->vars[0];
  Exprs subscripts = line_subscripts(access);
  subscripts.back() = integer(0);
  Exprs row = access->args;
  std::erase_if(
      row, [&](const Expr &index) { return uses(index, step_.axis(StepAxis::Role::Column)->var); });
  return pointer_to(address(builder_.staging_of(access->array).var, subscripts), access, row, type);
}

}  // namespace sluice
