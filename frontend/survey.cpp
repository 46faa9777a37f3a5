#include "frontend/survey.h"

#include <algorithm>

namespace sluice {
namespace {

using Kind = ast::Expr::Kind;

class Surveyor {
 public:
  explicit Surveyor(FileScope &file, std::set<const ast::Pipeline *> callers = {})
      : file_(file), callers_(std::move(callers)) {}

  template <class Source>
  Survey run(const Source &source) && {
    visit(source);
    return std::move(found_);
  }

 private:
  template <class Source>
  void visit(const std::vector<Source> &list) {
    for (const Source &item : list) visit(item);
  }

  void visit(const ast::Pipeline &pipeline) {
    if (!callers_.insert(&pipeline).second) return;
    visit(pipeline.parameters);
    visit(pipeline.body);
  }

  void visit(const ast::Definition &definition) {
    visit(definition.shape);
    for (const ast::Border &border : definition.borders) {
      if (border.outside) visit(*border.outside);
    }
    visit(definition.value);
  }

  void visit(const ast::Statement &statement) {
    const bool appends = statement.kind == ast::Statement::Kind::Append;
    if (statement.kind == ast::Statement::Kind::Assignment || appends) {
      visit(statement.targets);
      for (const ast::Expr &target : statement.targets) found_.assigned.insert(target.name.text);
    }
    for (const ast::Expr &count : appends ? statement.targets[0].args : std::vector<ast::Expr>())
      found_.assigned.insert(count.name.text);
    visit(statement.definition);
    if (statement.filter) visit(*statement.filter);
    visit(statement.ranges);
    visit(statement.body);
    visit(statement.otherwise);
  }

  void visit(const ast::Expr &e) {
    visit(e.args);
    if (e.kind == Kind::Name || e.kind == Kind::Subscript) found_.mentioned.insert(e.name.text);
    if (e.kind != Kind::Call) return;
    const Symbol *callee = file_.find_callee(e.name);
    if (const auto *pipeline = std::get_if<PipelineSymbol>(callee))
      visit_call(e, *pipeline->source);
    const auto *function = std::get_if<CFunction>(callee);
    if (function == nullptr) return;
    for (size_t i = 0; i < std::min(e.args.size(), function->parameters.size()); i++) {
      if (e.args[i].is_output || function->parameters[i].may_write())
        found_.assigned.insert(e.args[i].name.text);
    }
  }

  bool may_be_record(const ast::Name &type) {
    const std::optional<CType> imported =
        scalar_type_named(type.text) ? std::nullopt : file_.imports().find_type(type.text);
    return imported && imported->is_struct;
  }

  void visit_call(const ast::Expr &e, const ast::Pipeline &callee) {
    for (size_t i = 0; i < std::min(e.args.size(), callee.parameters.size()); i++) {
      const ast::Definition &parameter = callee.parameters[i];
      const std::string &argument = e.args[i].name.text;
      if (parameter.is_output) found_.assigned.insert(argument);
      if (!parameter.type || !parameter.shape.empty() || !may_be_record(*parameter.type)) continue;
      const Survey inside = Surveyor(file_, callers_).run(callee);
      const auto add_members = [&](const std::set<std::string> &from, std::set<std::string> &to) {
        for (const std::string &name : from) {
          if (name.starts_with(parameter.name.text + "."))
            to.insert(argument + name.substr(parameter.name.text.size()));
        }
      };
      add_members(inside.mentioned, found_.mentioned);
      add_members(inside.assigned, found_.assigned);
    }
  }

  FileScope &file_;
  std::set<const ast::Pipeline *> callers_;
  Survey found_;
};

}  // namespace

Survey survey(const ast::Expr &e, FileScope &file) { return Surveyor(file).run(e); }

Survey survey(const std::vector<ast::Statement> &statements, FileScope &file) {
  return Surveyor(file).run(statements);
}

Survey survey(const ast::Pipeline &pipeline, FileScope &file) {
  return Surveyor(file).run(pipeline);
}

bool has_host_call(const ast::Expr &e, FileScope &file) {
  const Symbol *callee = e.kind == Kind::Call ? file.find_callee(e.name) : nullptr;
  const auto *function = std::get_if<CFunction>(callee);
  return (function != nullptr && !function->impurity.empty()) ||
         std::get_if<PipelineSymbol>(callee) != nullptr ||
         std::ranges::any_of(e.args,
                             [&](const ast::Expr &arg) { return has_host_call(arg, file); });
}

}  // namespace sluice
