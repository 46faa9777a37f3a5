// What names mean, and the checking of expressions against them.
#pragma once

#include <functional>
#include <map>
#include <variant>

#include "frontend/ast.h"
#include "frontend/value.h"
#include "ir/program.h"

namespace sluice {

/// An array or scalar stage, as its latest version.
struct ArraySymbol {
  ArrayId id{};
  bool is_assignable = false;
};

struct FunctionSymbol {
  FunctionId id{};
};

struct PipelineSymbol {};

using Symbol = std::variant<Value, ArraySymbol, FunctionSymbol, PipelineSymbol>;

/// The names of one constant, function or pipeline, in front of those of its file.
class Scope {
 public:
  /// Gives null for a name that the file does not define.
  using FileLookup = std::function<const Symbol *(const ast::Name &)>;

  Scope(Program &program, FileLookup file_lookup)
      : program_(program), file_lookup_(std::move(file_lookup)) {}

  void declare(const ast::Name &name, const Symbol &symbol);
  void forget(const ast::Name &name) { locals_.erase(name.text); }
  [[nodiscard]] Symbol *find_local(const ast::Name &name);
  /// The array that `e` names, if it is a bare name.
  [[nodiscard]] const ArraySymbol *find_array(const ast::Expr &e) {
    return e.kind == ast::Expr::Kind::Name ? std::get_if<ArraySymbol>(&resolve(e.name)) : nullptr;
  }
  /// Whether `name` has a value here, and so cannot introduce a size or an index.
  [[nodiscard]] bool names_data(const ast::Name &name);

  Value check(const ast::Expr &e);
  /// `e` in terms of constants, sizes and `in` scalars. Throws, naming its `role`, if it needs
  /// more.
  Expr entry_value(const Expr &e, const Span &span, std::string_view role);
  /// One border for each axis of `definition`, or none.
  std::vector<Border> borders(const ast::Definition &definition, Type type);
  Expr read_array(ArrayId id, const std::vector<Value> &indices, const Span &span);

 private:
  const Symbol &resolve(const ast::Name &name);
  std::vector<Value> check_all(const std::vector<ast::Expr> &list);
  Value named(const ast::Expr &e);
  Value subscript(const ast::Expr &e);
  Value call(const ast::Expr &e);
  Value reduce(const ast::Expr &e);
  int64_t range_bound(const ast::Expr &e);
  Expr expand(const Expr &e);

  Program &program_;
  FileLookup file_lookup_;
  std::map<std::string, std::pair<Symbol, Span>> locals_;
};

}  // namespace sluice
