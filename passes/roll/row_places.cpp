#include "passes/roll/row_places.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

namespace sluice {

RowPlaces::RowPlaces(Kernel &kernel, const Target &target) {
  const auto note = [&](const Declaration &what) {
    const bool has_lines = !target.is_gpu &&
                           what.dimensions.size() >= (what.is_pointer ? 1U : 2U) &&
                           what.var->name.ends_with("_lines");
    if ((what.is_pointer && what.dimensions.empty() && what.pointer_counts.empty()) || has_lines)
      memory_[what.var] = what;
  };
  for (const KernelParameter &parameter : kernel.parameters) {
    note(parameter.what);
    if (parameter.source == KernelParameter::Source::Stride && !parameter.packed_stride)
      strides_.insert(parameter.what.var);
  }
  for_each_block(kernel.body, [&](const Block &block) {
    for (const Statement &statement : block) {
      if (const auto *declaration = std::get_if<Declare>(&statement)) note(declaration->what);
    }
  });
}

bool RowPlaces::has_stride(const Expr &e) const {
  return contains(e, [&](const Expr &node) {
    return node->op == Op::Variable && strides_.contains(node->vars[0]);
  });
}

RowPlace RowPlaces::of(const Expr &e) const {
  if (e->op != Op::Element || !memory_.contains(e->vars[0])) return {};
  if (e->args.size() > 1) {
    Exprs row = e->args;
    row.back() = integer(0);
    return {address(e->vars[0], row), e->args.back()};
  }
  // Rows come first in an offset, and each term is an operand of its own.
  Exprs columns;
  Expr row = e->args[0];
  for (; row->op == Op::Add && has_stride(row) && !has_stride(row->args[1]);
       row = Expr(row->args[0]))
    columns.insert(columns.begin(), row->args[1]);
  if (columns.empty()) return {};
  Expr column = columns[0];
  for (const Expr &more : llvm::drop_begin(columns)) column = make_exact(Op::Add, {column, more});
  const bool is_widened = column->op == Op::Cast && column->args[0]->type == Type::I32;
  return {address(e->vars[0], {row}), is_widened ? column->args[0] : column};
}

Declaration RowPlaces::pointer_to(const Expr &row, const std::string &for_memory,
                                  const std::string &for_lines) const {
  const Declaration &whole = memory_.at(row->vars[0]);
  llvm::StringRef stem = whole.var->name;
  const bool has_lines = stem.consume_back("_lines");
  stem.consume_back("_row");
  return {.var = renamed(whole.var, stem.str() + (has_lines ? for_lines : for_memory)),
          .is_pointer = true,
          .space = whole.space};
}

std::set<Var> declared_in(Block block) {
  std::set<Var> vars;
  for_each_block(block, [&](const Block &inner) {
    for (const Statement &statement : inner) {
      if (const auto *loop = std::get_if<For>(&statement)) vars.insert(loop->var);
      if (const auto *declaration = std::get_if<Declare>(&statement))
        vars.insert(declaration->what.var);
    }
  });
  return vars;
}

}  // namespace sluice
