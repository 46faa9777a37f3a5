#include "passes/cpu/looked_up_rows.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/value_ranges.h"
#include "passes/tuning/cpu.h"

namespace sluice::cpu {
namespace {

class RowCombiner {
 public:
  RowCombiner(const For &loop, const std::vector<Var> &tables, Expr place)
      : tables_(tables), place_(std::move(place)) {
    varying_.insert(loop.var);
    for (const Statement &statement : loop.body) {
      if (const auto *declaration = std::get_if<Declare>(&statement))
        varying_.insert(declaration->what.var);
    }
  }

  /// Replaces each use of the first combination that it finds by what `look_up` makes of its index.
  Expr replace(const Expr &e, const Rewriter &look_up) {
    for (const Var &table : tables_) {
      const Expr entry = element(table, {place_});
      const Expr own = combination_at(e, entry);
      if (!own || (combination && !equal(own, combination))) continue;
      combination = own;
      add_unique(entries, entry);
      return look_up(entry);
    }
    Exprs args = e->args;
    for (Expr &arg : std::span(args).first(e->guards ? 1 : args.size()))
      arg = replace(arg, look_up);
    return with_args(e, std::move(args));
  }

  const Var column = count_variable("column");
  /// In terms of `column`.
  Expr combination;
  /// The columns that it is wanted at.
  Exprs entries;

 private:
  /// Any column between two that are looked up is safe to read, if only rows are read there.
  [[nodiscard]] Expr combination_at(const Expr &e, const Expr &entry) const {
    if (entry->type != Type::I32 || e->type == Type::Bool) return nullptr;
    Exprs rows;
    const Expr own = rewrite(e, [&](const Expr &node) {
      if (node->op != Op::Element || node->args.size() != 1 || !equal(node->args[0], entry))
        return node;
      const Expr row = with_args(node, {value_of(column)});
      add_unique(rows, row);
      return row;
    });
    const auto varies = [&](const Expr &node) {
      return node->guards || (!node->vars.empty() && varying_.contains(node->vars[0]));
    };
    return rows.size() > 1 && !contains(own, varies) ? own : nullptr;
  }

  const std::vector<Var> &tables_;
  Expr place_;
  std::set<Var> varying_;
};

/// Adds to the loop that fills the tables a search for their least or greatest entry.
Expr extreme_of(Op op, const std::string &name, const Exprs &entries, Block &before) {
  const Var var = count_variable(name);
  const Expr start = integer(op == Op::Min ? highest_integer(Type::I32) : 0);
  before.insert(before.end() - 1, Declare{{.var = var, .is_writable = true}, start});
  std::get<For>(before.back())
      .body.emplace_back(Assign{value_of(var), make(op, {value_of(var), join(op, entries)})});
  return value_of(var);
}

}  // namespace

Statement with_rows_combined(KernelBuilder &builder, For loop, const std::vector<Var> &tables,
                             const Expr &place, Block &before) {
  if (builder.group().is_update) return loop;
  RowCombiner finder(loop, tables, place);
  const auto replace_in = [&](Block &body, const Rewriter &look_up) {
    for (Statement &statement : body) {
      auto *declaration = std::get_if<Declare>(&statement);
      if (declaration != nullptr && declaration->value && !declaration->what.is_pointer)
        declaration->value = finder.replace(declaration->value, look_up);
      if (auto *assign = std::get_if<Assign>(&statement))
        assign->value = finder.replace(assign->value, look_up);
    }
  };
  Block trial = loop.body;
  replace_in(trial, [&](const Expr &) { return finder.combination; });
  if (finder.entries.size() < 2) return loop;

  const Expr first = extreme_of(Op::Min, "first_column", finder.entries, before);
  const Expr last = extreme_of(Op::Max, "last_column", finder.entries, before);
  const Expr width = make_exact(Op::Sub, {loop.end, loop.start});
  const Expr are_close =
      declare(before, make_var("columns_are_close", Type::Bool),
              make(Op::Lt, {make_exact(Op::Sub, {last, first}),
                            make_exact(Op::Mul, {integer(most_look_up_spread), width})}));

  const Var line = Ranges(builder.program()).variable_for("combined", finder.combination);
  // In 64 bits, a compiler can make the subtraction part of the line's address.
  const Expr origin = declare(before, count_variable("origin", Type::I64), cast(Type::I64, first));
  const auto in_line = [&](const Expr &column) {
    return element(line, {make_exact(Op::Sub, {cast(Type::I64, column), origin})});
  };
  For combine = counted_loop(finder.column, first, plus(last, 1),
                             {Assign{in_line(value_of(finder.column)), finder.combination}});
  combine.hint = For::Hint::Vectorize;
  For shorter = loop;
  replace_in(shorter.body, in_line);
  const Expr capacity = make_exact(
      Op::Mul, {integer(most_look_up_spread), builder.tile_extent(StepAxis::Role::Column)});
  builder.kernel().description +=
      fmt::format(" Combined rows take {} bytes.",
                  most_look_up_spread * builder.group().tile_width() * bytes_of(line->type));
  return If{
      are_close,
      {Remark{{}, "Combine the rows in vectors, which leaves fewer look-ups."},
       Declare{{.var = line, .dimensions = {capacity}, .is_writable = true, .is_aligned = true}},
       std::move(combine), std::move(shorter)},
      {std::move(loop)}};
}

}  // namespace sluice::cpu
