#include "frontend/frontend.h"

#include <fmt/format.h>
#include <llvm/Support/MemoryBuffer.h>

#include "frontend/check_pipeline.h"
#include "frontend/operators.h"
#include "frontend/parser.h"

namespace sluice {
namespace {

/// Checks each file-level definition when it is first used, so that their order does not matter.
class FileChecker {
 public:
  explicit FileChecker(const ast::File &file) : file_(file) {
    for (const ast::Definition &source : file.constants)
      add(source.name, [&] { return check_constant(source); });
    for (const ast::Function &source : file.functions)
      add(source.name, [&] { return check_function(source); });
    for (const ast::Pipeline &source : file.pipelines)
      add(source.name, [] { return PipelineSymbol{}; });
  }

  Program run() {
    const auto check = [&](const auto &source) {
      find(source.name);
      if (!source.comment.empty()) program_.notes.push_back({source.name.text, source.comment});
    };
    std::ranges::for_each(file_.constants, check);
    std::ranges::for_each(file_.functions, check);
    for (const ast::Pipeline &source : file_.pipelines) {
      Scope scope = new_scope();
      program_.pipelines.push_back(check_pipeline(source, program_, scope));
    }
    return std::move(program_);
  }

 private:
  struct Entry {
    Span span;
    std::function<Symbol()> check;
    bool is_started = false;
    std::optional<Symbol> symbol;
  };

  void add(const ast::Name &name, std::function<Symbol()> check) {
    const auto [entry, is_new] =
        entries_.try_emplace(name.text, Entry{name.span, std::move(check)});
    if (is_new) return;
    const auto [first, second] =
        std::minmax(entry->second.span, name.span,
                    [](const Span &a, const Span &b) { return a.begin < b.begin; });
    throw InputError(second,
                     fmt::format("'{}' is already defined, on line {}", name.text, first.line()));
  }

  const Symbol *find(const ast::Name &name) {
    const auto found = entries_.find(name.text);
    if (found == entries_.end()) return nullptr;
    Entry &entry = found->second;
    if (!entry.symbol) {
      if (std::exchange(entry.is_started, true))
        throw InputError(name.span, fmt::format("'{}' is defined in terms of itself", name.text));
      entry.symbol = entry.check();
    }
    return &*entry.symbol;
  }

  Scope new_scope() {
    return {program_, [this](const ast::Name &name) { return find(name); }};
  }

  Symbol check_constant(const ast::Definition &source) {
    Scope scope = new_scope();
    if (source.type && !source.shape.empty()) return check_table(source, *source.type, scope);
    if (source.value.kind == ast::Expr::Kind::Table) {
      throw InputError(source.name.span,
                       fmt::format("a table needs a type and a shape, as in 'const {}: i32[{}]'",
                                   source.name.text, source.value.args.size()));
    }
    Value value = scope.check(source.value);
    const Type type = source.type.value_or(value.natural_type());
    scope.borders(source, type);
    const Var label = std::make_shared<Variable>(
        Variable{.name = source.name.text, .type = type, .comment = source.comment});
    if (value.is_literal() && !source.type) {
      value.label = label;
      return value;
    }
    const Expr computed = scope.entry_value(stored_as(value, type), value.span, "a constant");
    return typed_value(make({.type = type, .vars = {label}, .value = computed->value}), value.span);
  }

  Symbol check_table(const ast::Definition &source, Type type, Scope &scope) {
    Array table{.kind = Array::Kind::Table,
                .name = source.name.text,
                .type = type,
                .borders = scope.borders(source, type),
                .comment = source.comment,
                .span = source.name.span};
    for (const ast::Expr &extent : source.shape) {
      const Value value = scope.check(extent);
      require_integer(value, "an extent");
      table.shape.push_back(
          cast(Type::I32,
               scope.entry_value(with_type(value, value.natural_type()), extent.span, "an extent"),
               Op::SatCast));
    }
    add_elements(table, source.value, 0, scope);
    return ArraySymbol{program_.add(std::move(table))};
  }

  static void add_elements(Array &table, const ast::Expr &e, size_t axis, Scope &scope) {
    if (axis == table.shape.size()) {
      table.elements.push_back(
          scope.entry_value(stored_as(scope.check(e), table.type), e.span, "a table")->value);
      return;
    }
    const int64_t extent = table.shape[axis]->value.integer;
    if (e.kind != ast::Expr::Kind::Table)
      throw InputError(e.span, fmt::format("expected a list of {} in [ ]", extent));
    if (std::ssize(e.args) != extent)
      throw InputError(e.span, fmt::format("this list has {} items, but the shape of '{}' says {}",
                                           e.args.size(), table.name, extent));
    for (const ast::Expr &item : e.args) add_elements(table, item, axis + 1, scope);
  }

  Symbol check_function(const ast::Function &source) {
    Scope scope = new_scope();
    const auto declare = [&](const ast::Definition &definition, Type type) {
      Var var = std::make_shared<Variable>(
          Variable{.name = definition.name.text, .type = type, .comment = definition.comment});
      scope.declare(definition.name, typed_value(value_of(var), definition.name.span));
      return var;
    };
    Function function{.name = source.name.text, .comment = source.comment};
    for (const ast::Definition &parameter : source.parameters)
      function.parameters.push_back(declare(parameter, parameter.type.value_or(Type::I32)));
    std::vector<std::pair<Var, Expr>> lets;
    for (const ast::Definition &definition : source.lets) {
      const Value value = scope.check(definition.value);
      const Expr stored = stored_as(value, definition.type.value_or(value.natural_type()));
      lets.emplace_back(declare(definition, stored->type), stored);
    }
    function.body = stored_as(scope.check(source.result), source.type);
    for (const auto &[var, value] : llvm::reverse(lets))
      function.body = let(var, value, function.body);
    program_.functions.push_back(std::move(function));
    return FunctionSymbol{static_cast<FunctionId>(program_.functions.size() - 1)};
  }

  const ast::File &file_;
  std::map<std::string, Entry> entries_;
  Program program_;
};

}  // namespace

SourceFile read_source(const std::string &path) {
  const auto file = llvm::MemoryBuffer::getFile(path);
  if (!file) throw InputError(path, "cannot read this file: " + file.getError().message());
  llvm::StringRef text = (*file)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  return {path, text.str()};
}

Program check_source(const SourceFile &file) {
  const ast::File syntax = parse(file);
  return FileChecker(syntax).run();
}

}  // namespace sluice
