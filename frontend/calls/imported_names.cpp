#include "frontend/calls/imported_names.h"

#include <llvm/ADT/STLExtras.h>

namespace sluice {
namespace {

using Kind = ast::Expr::Kind;

/// Neither can overflow, whatever the values.
bool picks_or_compares(Op op) { return op >= Op::Select && op <= Op::Ge; }

/// What reads an array, or calls a function, may end up in a kernel, which sees no header.
bool stays_on_host(const ast::Expr &e) {
  return e.kind != Kind::Subscript && e.kind != Kind::Reduce && e.kind != Kind::Call &&
         std::ranges::all_of(e.args, stays_on_host);
}

/// Goes backwards, so that every use of a name is seen before its `let`.
class LetFinder {
 public:
  explicit LetFinder(FileScope &file) : file_(file) {}

  void visit(const std::vector<ast::Statement> &body) {
    for (const ast::Statement &statement : llvm::reverse(body)) {
      const ast::Definition &definition = statement.definition;
      const bool is_passed_on = statement.kind == ast::Statement::Kind::Let &&
                                !statement.is_cached && statement.targets.size() == 1 &&
                                definition.indices.empty() &&
                                !needed_.contains(definition.name.text);
      if (is_passed_on) found.insert(&statement);
      visit(definition.value, is_passed_on && stays_on_host(definition.value));
      for (const ast::Expr &e : llvm::concat<const ast::Expr>(definition.shape, statement.ranges))
        visit(e, false);
      for (const ast::Expr &target : statement.targets) {
        for (const ast::Expr &index : target.args) visit(index, false);
      }
      if (statement.filter) visit(*statement.filter, false);
      for (const ast::Border &border : definition.borders) {
        if (border.outside) visit(*border.outside, false);
      }
      visit(statement.otherwise);
      visit(statement.body);
    }
  }

  std::set<const ast::Statement *> found;

 private:
  void visit(const ast::Expr &e, bool is_passed_on) {
    if (e.kind == Kind::Name && !is_passed_on) needed_.insert(e.name.text);
    const auto *callee =
        e.kind == Kind::Call ? std::get_if<CFunction>(file_.find_callee(e.name)) : nullptr;
    for (const auto &[i, operand] : llvm::enumerate(e.args)) {
      visit(operand, callee != nullptr && !callee->impurity.empty()
                         ? only_passes_on(*callee, i) && stays_on_host(operand)
                         : is_passed_on && picks_or_compares(e.op));
    }
  }

  FileScope &file_;
  /// The names whose values Sluice may reason about.
  std::set<std::string> needed_;
};

Expr named(const Expr &e, Imports &imports) {
  if (const Expr symbol = imports.by_name(e)) return cast(e->type, symbol);
  if (e->op != Op::Cast && !picks_or_compares(e->op)) return e;
  return map_args(e, [&](const Expr &operand) { return named(operand, imports); });
}

}  // namespace

bool only_passes_on(const CFunction &function, size_t position) {
  if (position >= function.parameters.size()) return true;
  const CParameter &own = function.parameters[position];
  const auto depends = [&](const CTouch &touch) {
    return touch.elements.lo &&
           uses(tuple({touch.elements.lo, touch.elements.hi, tuple(touch.provisos)}), own.var);
  };
  return own.kind == CParameter::Kind::Scalar &&
         std::ranges::none_of(function.parameters, [&](const CParameter &parameter) {
           return std::ranges::any_of(parameter.touches, depends);
         });
}

std::set<const ast::Statement *> lets_for_host_calls(const std::vector<ast::Statement> &body,
                                                     FileScope &file) {
  LetFinder finder(file);
  finder.visit(body);
  return finder.found;
}

Expr with_imported_names(const ast::Expr &source, const Expr &value, FileScope &file) {
  return stays_on_host(source) ? named(value, file.imports()) : value;
}

}  // namespace sluice
