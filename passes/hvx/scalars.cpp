#include "passes/hvx/scalars.h"

#include <llvm/ADT/STLExtras.h>

namespace sluice::hvx {

Block &Scalars::block_for(const Expr &e) const {
  bool changes = false;
  values_.for_each_reached(e, [&](const Expr &node) {
    changes = changes || (node->op == Op::Variable &&
                          (node->vars[0] == frame_.row || of_pass_.contains(node->vars[0])));
  });
  return changes ? pass : setup;
}

Expr Scalars::compute(const Expr &e, Block &block) {
  for_each_node(e, [&](const Expr &node) {
    const Values::Binding *binding =
        node->op == Op::Variable ? values_.binding_of(node->vars[0]) : nullptr;
    if (binding == nullptr || !declared_.insert(node->vars[0]).second) return;
    Block &own = block_for(binding->value);
    const Expr value = compute(binding->value, own);
    if (!node->vars[0]->comment.empty()) own.emplace_back(Remark{node->vars[0]->comment});
    declare(own, node->vars[0], value);
  });
  const Rewriter locate = [&](const Expr &root) {
    return rewrite(root, [&](const Expr &node) {
      return node->op == Op::Load
                 ? cast(node->type, workspace_.builder.element_in_memory(node->array, node->args))
                 : node;
    });
  };
  Block statements;
  const Expr flat = flatten(workspace_.program, e, statements);
  rewrite_expressions(statements, locate);
  llvm::append_range(block, statements);
  return locate(flat);
}

Expr Scalars::hoist(const std::string &name, const Expr &e) {
  for (const auto &[known, value] : hoisted_) {
    if (equal(known, e)) return value;
  }
  Block &block = block_for(e);
  Expr value = compute(e, block);
  const bool is_simple =
      value->op == Op::Cast
          ? value->args[0]->args.empty()
          : value->op != Op::Element && std::ranges::all_of(value->args, [](const Expr &arg) {
              return arg->op == Op::Constant;
            });
  if (!is_simple) value = declare(block, values_.ranges.variable_for(name, e), value);
  if (!is_simple && &block != &setup) of_pass_.insert(value->vars[0]);
  return hoisted_.emplace_back(e, value).second;
}

Expr Scalars::record(const std::string &name, std::string_view type, const Expr &value) {
  for (const auto &[known, variable] : hoisted_) {
    if (equal(known, value)) return variable;
  }
  Block &block = block_for(value);
  const Expr variable = declare_record(block, name, type, compute(value, block));
  if (&block != &setup) of_pass_.insert(variable->vars[0]);
  return hoisted_.emplace_back(value, variable).second;
}

}  // namespace sluice::hvx
