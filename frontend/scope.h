// What names mean, and the checking of expressions against them.
#pragma once

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/SaveAndRestore.h>

#include "frontend/file_scope.h"

namespace sluice {

/// Turns the parts of a scalar expression that have effects into instructions.
class HostEffects {
 public:
  virtual ~HostEffects() = default;
  virtual Value call(const ast::Expr &e, const CFunction &function) = 0;
  /// A `?:`, `&&` or `||` that makes a host call on some paths only.
  virtual Value choose(const ast::Expr &e) = 0;
  /// Inlines a call that leaves out its last outputs. Returns a name for each, which holds until
  /// the end of the block. Their arrays are called `names`, as far as those go.
  virtual std::vector<ast::Expr> results(const ast::Expr &e, const ast::Pipeline &callee,
                                         const std::vector<std::string> &names) = 0;
};

/// The names of one constant, function or pipeline, in front of those of its file.
class Scope {
 public:
  /// Of the variables that can be assigned, by name.
  using Versions = std::map<std::string, ArrayId>;

  explicit Scope(FileScope &file) : file_(file), program_(file.program()) {}

  FileScope &file() { return file_; }
  Program &program() { return program_; }

  /// What is declared while the result lives is forgotten with it.
  [[nodiscard]] auto block() {
    return llvm::make_scope_exit([this, count = order_.size()] { forget_after(count); });
  }
  /// While the result lives, host calls go to `host`. If that is null, they are errors.
  [[nodiscard]] llvm::SaveAndRestore<HostEffects *> use_host(HostEffects *host) {
    return {host_, host};
  }

  void declare(const ast::Name &name, const Symbol &symbol);
  void declare(const ast::Name &name, const Var &var) {
    declare(name, typed_value(value_of(var), name.span));
  }
  /// After an error in the declaration of `name`, so that its uses give no more.
  void declare_faulty(const ast::Name &name);
  [[nodiscard]] Symbol *find_local(const std::string &name);
  const Symbol &resolve(const ast::Name &name);
  /// Throws unless `name` can be assigned.
  ArraySymbol &assignable(const ast::Name &name);
  void require_index_count(const std::string &array, size_t rank, size_t given, const Span &span);
  /// Whether `name` has a value here.
  [[nodiscard]] bool names_data(const ast::Name &name);
  /// Whether `e`, an extent or a left-hand index, declares a name. Throws if that is in doubt.
  [[nodiscard]] bool introduces(const ast::Expr &e, std::string_view role);
  [[nodiscard]] Versions versions();
  void set_versions(const Versions &versions);

  /// A built-in type, a `type`, a type parameter, or an imported scalar type.
  [[nodiscard]] std::optional<Type> find_type(const ast::Name &name);
  Type type_named(const ast::Name &name);
  Type type_of(const ast::Definition &definition) {
    return type_named(definition.type.value_or(ast::Name{"i32"}));
  }

  /// Null unless `e` is the bare name of an array.
  [[nodiscard]] const ArraySymbol *whole_array(const ast::Expr &e);
  /// Null unless `e` is the call of a pipeline.
  [[nodiscard]] const ast::Pipeline *pipeline_called_by(const ast::Expr &e);
  /// Makes that call, and returns a name for each of its `count` results.
  std::vector<ast::Expr> results_of(const ast::Expr &call, size_t count,
                                    const std::vector<std::string> &names = {});
  /// `e`, or a name for its result if it is such a call.
  ast::Expr with_result_named(const ast::Expr &e, const std::vector<std::string> &names = {}) {
    return pipeline_called_by(e) != nullptr ? results_of(e, 1, names)[0] : e;
  }
  /// Declares a name that no program can spell, for what `e` gives.
  ast::Expr declare_hidden(const ast::Expr &e, const Symbol &symbol);

  Value check(const ast::Expr &e);
  /// The part of `e`, a tuple of `count`, that follows those in `earlier`. It may be made from
  /// them.
  Value next_part(const ast::Expr &e, size_t count, const std::vector<Value> &earlier);
  /// All of its parts.
  std::vector<Value> parts_of(const ast::Expr &e, size_t count);
  Expr condition(const ast::Expr &e);
  /// An integer as an i32, saturated if it is wider.
  Expr position(const ast::Expr &e, std::string_view role);
  Expr c_argument(const ast::Expr &e, Type type);
  ReductionRange range(const ast::Expr &e);
  ReductionRange declare_range(const ast::Expr &e);
  Exprs shape(const ast::Definition &definition);
  /// One border for each axis of `definition`, or none.
  std::vector<Border> borders(const ast::Definition &definition, Type type) {
    return borders(definition, type, definition.is_shapeless() ? 0 : definition.shape.size());
  }
  /// The same for an array that gets its `rank` extents from its value.
  std::vector<Border> borders(const ast::Definition &definition, Type type, size_t rank);
  Expr read_array(ArrayId id, const std::vector<Value> &indices, const Span &span);

 private:
  void forget_after(size_t count);
  [[nodiscard]] Diagnostic unknown(const ast::Name &name);
  std::vector<Value> check_all(const std::vector<ast::Expr> &list);
  Value named(const ast::Expr &e);
  Value subscript(const ast::Expr &e);
  Value operation(const ast::Expr &e);
  Value call(const ast::Expr &e);
  Value extent(const ast::Expr &e);
  Value result(const ast::Expr &e);
  /// For `T.min`, `T(e)` and their kind: the type, and what follows the dot.
  std::optional<std::pair<Type, std::string>> member_of_type(const ast::Name &name);
  Value call_c(const ast::Expr &e, const CFunction &function);

  FileScope &file_;
  Program &program_;
  HostEffects *host_ = nullptr;
  std::map<std::string, std::pair<Symbol, Span>> locals_;
  std::vector<std::string> order_;
  /// Names with an error that may lie in their declaration, and so is not given again.
  std::set<std::string> reported_;
};

/// `read`, an element of `array`, at each width that it has.
Value element_of(const ArraySymbol &array, const Expr &read);

/// Throws unless `e`, which has `given` values, has `count`.
void require_part_count(const ast::Expr &e, size_t given, size_t count);
/// Whether the condition has the same value in every call, and which.
std::optional<bool> constant_test(const Program &program, const Expr &condition);
void require_argument_count(const ast::Expr &call, size_t count);

}  // namespace sluice
